//! Real funcs, which may return from anywhere and call themselves, and whose loops are never parallel.
//!
//! Invariant: arguments and the result pass through variables of the outermost call, so a call of a func that is
//! already running needs only a mark, which [`flatten`] then turns into a jump.

use std::rc::Rc;

use super::recursion::flatten;
use super::{Annotation, Loop, Text};
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::python::Flow;
use crate::frontend::signature::Widths;
use crate::frontend::value::{Definition, Value};
use crate::ir::{Const, FuncId, Op};

/// A real func whose body is being emitted.
#[derive(Clone)]
pub struct RealCall {
    definition: Rc<Definition>,
    arguments: Vec<Value>,
    result: Value,
}

impl Interpreter<'_> {
    /// `arguments` are what [`Self::pass_to_func`] gives.
    pub fn call_real_func(
        &mut self,
        definition: &Rc<Definition>,
        mut frame: Frame,
        arguments: Vec<Value>,
    ) -> Result<Value> {
        // With other templates, it is another func.
        let is_running = |call: &RealCall| {
            Rc::ptr_eq(&call.definition, definition)
                && call.arguments.iter().zip(&arguments).all(|(outer, own)| outer.is_place() || outer.is_same_as(own))
        };
        if let Some(position) = self.stage.real_calls.iter().position(is_running) {
            return self.recur(position, arguments);
        }
        let annotations = self.annotations(definition)?;
        let result = self
            .result_pattern(&annotations.result, Widths::Kernel)
            .and_then(|it| self.zeros(&it))
            .and_then(|it| self.copy(it))?;
        let call = RealCall { definition: definition.clone(), arguments: arguments.clone(), result: result.clone() };
        let mark = mark(self.stage.real_calls.len());
        self.stage.real_calls.push(call);
        let body = self.region(&[], |this, _| {
            let parameters = definition.syntax.named_parameters().zip(&annotations.parameters);
            for ((parameter, annotation), argument) in parameters.zip(arguments) {
                let own = if is_copied(&argument, annotation) {
                    this.read(argument).and_then(|it| this.copy(it))?
                } else {
                    argument
                };
                frame.scope.names.set(parameter.name(), own);
            }
            frame.loops.push(Loop::Body { running: this.flag() });
            this.inline(definition, frame)
        });
        self.stage.real_calls.pop();
        let (body, _) = body?;
        if body.any(&mut |inst| inst.op == mark) {
            self.output.has_stack = true;
            let (has_ended, depth) = flatten(self.b(), body, mark);
            let message = format!("`{}` has called itself more than {depth} deep", definition.name);
            self.require(has_ended, |_| Ok(Text::from(&*message)))?;
        } else {
            let always = self.b().constant(Const::bool(true));
            self.b().if_then(always, body, &[]);
        }
        self.read_all(result)
    }

    fn recur(&mut self, position: usize, arguments: Vec<Value>) -> Result<Value> {
        let RealCall { definition, arguments: outer, result } = self.stage.real_calls[position].clone();
        let annotations = self.annotations(&definition)?;
        let parameters = definition.syntax.named_parameters().zip(&annotations.parameters);
        for ((parameter, annotation), (outer, argument)) in parameters.zip(outer.iter().zip(arguments)) {
            let is_alike = |this: &Self| {
                this.scalar_of(outer).ok() == this.scalar_of(&argument).ok() && outer.shape() == argument.shape()
            };
            if is_copied(outer, annotation) && is_alike(self) {
                self.read(argument).and_then(|argument| self.store_all(outer, argument))?;
            } else if !outer.is_same_as(&argument) {
                let message = format!("`{}` calls itself with another `{}`", definition.name, parameter.name());
                return self.fail_with(
                    "recursion",
                    message,
                    "a number or a struct must keep its type from call to call, and a reference must be the same one",
                );
            }
        }
        self.b().effect(mark(position), &[]);
        self.read_all(result)
    }

    fn read_all(&mut self, result: Value) -> Result<Value> {
        if result.is_sequence() { self.iterate(&result).map(Value::tuple) } else { self.read(result) }
    }

    /// The variable for what the func that is running returns, if that is a real func.
    pub(super) fn real_func_result(&self) -> Option<Value> {
        let is_real = matches!(self.frame.loops.first(), Some(Loop::Body { .. }));
        self.stage.real_calls.last().filter(|_| is_real).map(|call| call.result.clone())
    }

    pub(super) fn leave_real_func(&mut self, result: &Value, value: Value) -> Result<Flow> {
        match (result, &value) {
            (Value::None, Value::None) => {}
            (Value::None, _) => return self.fail("annotation", "a real func needs an annotation to return a value"),
            _ => self.store_all(result, value)?,
        }
        let flags: Vec<_> = self.frame.loops.iter().flat_map(|open| open.flags()).collect();
        flags.into_iter().for_each(|flag| self.set_flag(flag, false));
        Ok(Flow::MayHaveLeft)
    }
}

fn is_copied(argument: &Value, annotation: &Annotation) -> bool {
    !annotation.is_template() && argument.is_place()
}

/// Stands for a call of the real func at `position` among those that are open. The front end emits no other call in a
/// kernel.
fn mark(position: usize) -> Op {
    Op::Call(FuncId::from_u32(position as u32))
}
