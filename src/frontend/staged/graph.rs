//! What stands around a kernel's parallel loops: `qd.graph.do_while`, and the `with` blocks of graphs and streams.

use ruff_python_ast::{self as ast, Stmt};

use super::Loop;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::Flow;
use crate::frontend::value::Value;
use crate::ir::{Region, Values};

impl Interpreter<'_> {
    /// The func that tells whether to go round again, if the `test` of a `while` makes it a device loop.
    pub fn device_loop_test(&mut self, test: &Value) -> Result<Option<Value>> {
        if matches!(test, Value::Instance(_)) { self.special_method(test, "_goes_round_again") } else { Ok(None) }
    }

    pub fn device_loop(&mut self, repeat: &'static ast::StmtWhile, again: &Value) -> Result<()> {
        self.at(&*repeat.test, |this| this.require_top("`qd.graph.do_while`"))?;
        self.guard_statements();
        self.start_unguarded(0);
        self.stage.device_loops += 1;
        let emitted = self.region(&[], |this, _| {
            this.in_loop(Loop::Device, |this| this.block(&repeat.body))?;
            let again =
                this.at(&*repeat.test, |this| this.call(again, [].into()).and_then(|it| this.condition(&it)))?;
            let again = this.unless_failed(again);
            Ok(this.unless_paused(again))
        });
        self.stage.device_loops -= 1;
        let (body, again) = emitted?;
        self.b().do_while(&[], Region { yields: Values::from_elem(again, 1), ..body });
        let emitted = self.b().emitted().len();
        self.start_unguarded(emitted);
        Ok(())
    }

    pub fn require_top(&self, what: &str) -> Result<()> {
        if self.stage.is_at_top_of_kernel() {
            return Ok(());
        }
        self.fail("misplaced-call", format!("{what} cannot stand in a run-time branch or loop, but for a `do_while`"))
    }

    pub fn kernel_with(&mut self, items: &'static [ast::WithItem], body: &'static [Stmt]) -> Result<Flow> {
        let Some((item, inner)) = items.split_first() else { return self.run(body) };
        let manager = self.eval(&item.context_expr)?;
        let class = self.class_of(&manager)?;
        if item.optional_vars.is_some() || !class.is_stdlib || class.member("_encloses_loops").is_none() {
            return self.fail("python-only", "this `with` cannot stand in a kernel or a func");
        }
        self.at(item, |this| this.call_special(&manager, "__enter__", [].into()))?;
        let flow = self.kernel_with(inner, body)?;
        self.at(item, |this| this.call_special(&manager, "__exit__", [].into())).map(|_| flow)
    }
}
