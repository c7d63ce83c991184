//! Inlines a func by running its body in the caller's region.
//!
//! Invariant: a func works on copies of its arguments, but for those that it takes as templates.

use std::mem::replace;

use ruff_python_ast as ast;

use super::Annotation;
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::python::Flow;
use crate::frontend::value::{Definition, Value};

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
        let result =
            self.as_debugged_call(definition, |this| this.in_frame(frame, |this| this.run_body(definition.syntax)));
        self.stage.is_static = was_static;
        result
    }

    pub fn kernel_return(&mut self, exit: &'static ast::StmtReturn) -> Result<Flow> {
        let call = self.frame.call.as_ref().expect("only a call runs in the kernel dialect");
        let result = self.real_func_result();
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
        match result {
            Some(result) => self.leave_real_func(&result, value),
            None => Ok(Flow::Return(value)),
        }
    }
}
