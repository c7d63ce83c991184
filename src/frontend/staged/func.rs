//! Inlines a func by running its body in the caller's region.
//!
//! Invariant: a func works on copies of its arguments, but for those that it takes as templates.

use std::mem::replace;
use std::rc::Rc;

use ruff_python_ast as ast;

use super::{Annotation, Loop};
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::python::Flow;
use crate::frontend::value::{Definition, Value};
use crate::ir::Const;

/// The variable that takes what a real func returns. No other can have this name.
const RESULT: &str = "<result>";

impl Interpreter<'_> {
    /// What the named parameters of `func` hold, given their arguments.
    pub fn pass_to_func(&mut self, func: &Definition, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let annotations = self.annotations(func)?;
        let parameters =
            arguments.into_iter().zip(&annotations.parameters).map(|(argument, annotation)| match annotation {
                Annotation::Template => Ok(argument),
                _ => self.read(argument).and_then(|it| self.conform(it, annotation)).and_then(|it| self.copy(it)),
            });
        parameters.collect()
    }

    /// Runs the body of a kernel or a func in `frame`, which holds its parameters.
    pub fn inline(&mut self, definition: &Definition, frame: Frame) -> Result<Value> {
        let was_static = replace(&mut self.stage.is_static, false);
        let result = self.in_frame(frame, |this| this.run_body(definition.syntax));
        self.stage.is_static = was_static;
        result
    }

    /// As [`Self::inline`], for a func that may return from anywhere, and whose loops are never parallel.
    pub fn inline_real(&mut self, definition: &Rc<Definition>, mut frame: Frame) -> Result<Value> {
        if self.frames().filter_map(|frame| frame.call.as_ref()).any(|call| Rc::ptr_eq(&call.definition, definition)) {
            let message = format!("qdc does not support recursion at run time, and `{}` calls itself", definition.name);
            return self.fail_with("unsupported", message, "write a loop, with a vector for a stack");
        }
        let annotations = self.annotations(definition)?;
        let result =
            self.result_pattern(&annotations.result).and_then(|it| self.zeros(&it)).and_then(|it| self.copy(it))?;
        frame.scope.names.set(RESULT, result.clone());
        frame.loops.push(Loop::Body { running: self.flag() });
        let (body, _) = self.region(&[], |this, _| this.inline(definition, frame))?;
        let always = self.b().constant(Const::bool(true));
        self.b().if_then(always, body, &[]);
        if result.is_sequence() { self.iterate(&result).map(Value::tuple) } else { self.read(result) }
    }

    pub fn kernel_return(&mut self, exit: &'static ast::StmtReturn) -> Result<Flow> {
        let call = self.frame.call.as_ref().expect("only a call runs in the kernel dialect");
        let result = self.frame.scope.local(RESULT).map(|(result, _)| result);
        if result.is_none() && call.region != self.stage.region() {
            return self.fail_with(
                "control-flow",
                "`return` cannot stand in a run-time branch or loop",
                "assign the result to a variable, and return that at the end; or make this a `@qd.real_func`",
            );
        }
        let annotations = self.annotations(&call.definition.clone())?;
        let value = self.eval_or_none(exit.value.as_deref())?;
        let value = self.conform(value, &annotations.result)?;
        match (result, &value) {
            (None, _) => return Ok(Flow::Return(value)),
            (Some(Value::None), Value::None) => {}
            (Some(Value::None), _) => {
                return self.fail("annotation", "a real func needs an annotation to return a value");
            }
            (Some(result), _) => self.store_all(&result, value)?,
        }
        let flags: Vec<_> = self.frame.loops.iter().flat_map(|open| open.flags()).collect();
        flags.into_iter().for_each(|flag| self.set_flag(flag, false));
        Ok(Flow::MayHaveLeft)
    }
}
