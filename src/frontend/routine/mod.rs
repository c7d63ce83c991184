//! Routines: plain functions, compiled to run on the host.
//!
//! A routine means what it does in Python, with 64-bit numbers. Its names hold values as Python's do, and what is
//! known stays known, so a kernel can be given a template argument. Where run-time paths meet, a name that differs
//! between them becomes a result of the branch or the loop.
//!
//! Invariant: evaluating a routine changes no object that outlives it, or that was made outside the branch or loop that
//! is open. So any part can be evaluated again, which is how a loop finds the types that it carries.

mod arithmetic;
mod array;
mod branch;
mod dispatch;
mod launch;
mod loops;
mod recording;
mod relation;
mod state;
mod stmt;
mod template;
mod widen;

pub use recording::Recording;
pub use state::Paths;

use super::error::Result;
use super::gradient::by_name;
use super::interpreter::{Dialect, Interpreter};
use super::pattern::{Group, Pattern};
use super::scope::ScopeKind;
use super::signature::{Callable, Lowered, Widths};
use super::staged::Annotation;
use super::value::Value;
use crate::ir::FunctionKind;

impl Interpreter<'_> {
    pub fn lower_routine(&mut self, name: &str, callable: &Callable, patterns: &[Pattern]) -> Result<Lowered> {
        let definition = &callable.function.definition;
        if definition.is_generator() {
            self.span = definition.module.span(&callable.def.name);
            return self.unsupported("a routine that yields");
        }
        self.emit_entry((name, FunctionKind::Routine), definition, patterns, |this, arguments| {
            let frame = this.frame_for(definition, Dialect::Routine, ScopeKind::Function);
            for (parameter, argument) in definition.syntax.named_parameters().zip(arguments.clone()) {
                frame.scope.names.set(parameter.name(), argument);
            }
            this.span = definition.module.span(&callable.def.name);
            let value = match callable.function.dispatcher() {
                Some(dispatcher) => this.call(&dispatcher, by_name(callable, arguments))?,
                None => this.in_frame(frame, |this| this.run_body(definition.syntax))?,
            };
            let pattern = match &this.annotations(definition)?.result {
                Annotation::Missing => this.returned_pattern(&value)?,
                annotation => this.result_pattern(annotation, Widths::Python)?,
            };
            Ok((value, pattern))
        })
    }

    /// Python needs no annotation to return a value.
    fn returned_pattern(&mut self, value: &Value) -> Result<Pattern> {
        match value.parts() {
            _ if value.is(&Value::None) => Ok(Pattern::Known(Value::None)),
            _ if value.is_numeric() => self.leaf_of(value).map(Pattern::Leaf),
            Some((group, parts, _)) if group == Group::Tuple || value.as_struct().is_some() => {
                let parts = parts.into_iter().map(|(name, part)| match self.read(part)? {
                    Value::None => self.expected("a number", &Value::None),
                    part => Ok((name, self.nested(|this| this.returned_pattern(&part))?)),
                });
                Ok(Pattern::Group(group, parts.collect::<Result<_>>()?))
            }
            _ => self.expected("numbers, vectors, matrices or a struct as a routine's result", value),
        }
    }
}
