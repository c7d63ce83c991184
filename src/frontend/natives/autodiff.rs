//! What `qd.ad`, and the functions that have derivatives of their own, are built from.

use std::rc::Rc;

use super::Native;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::routine::Recording;
use crate::frontend::settings::Checks;
use crate::frontend::staged::Storage;
use crate::frontend::value::{Function, Value};
use crate::ir::{Op, Type};

pub static NATIVES: &[Native] = &[
    Native::new("begin_tape", 1, begin_tape),
    Native::new("begin_tangents", 0, |this, _| this.begin_recording(Recording::Tangents).map(|()| Value::None)),
    Native::new("end_recording", 1, end_recording),
    Native::new("clear_shadows", 1, clear_shadows),
    Native::new("copy_function", 1, copy_function),
    Native::new("stop_grad", 1, stop_grad),
    Native::new("surrogate", 2, surrogate),
];

/// `begin_tape(validation)`
fn begin_tape(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let is_checked = this.truth(&args[0])? || this.settings.checks == Checks::All;
    this.begin_tape(is_checked).map(|()| Value::None)
}

/// `end_recording(seed)`, where a tape calls `seed` before it is unwound.
fn end_recording(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    this.end_recording(|this| this.call(&args[0], [].into()).map(drop)).map(|()| Value::None)
}

fn clear_shadows(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let kind = this.shadow_named(&args[0])?;
    if this.stage.is_on_device() {
        return this.fail("misplaced-call", "only a routine can clear every gradient");
    }
    // At import they are all zeros still.
    if this.stage.is_routine() {
        this.b().effect(Op::Clear(kind), &[]);
    }
    Ok(Value::None)
}

/// The same function with attributes of its own, or `None` for anything else that can be called.
fn copy_function(_: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Function(function) = &args[0] else { return Ok(Value::None) };
    let (definition, attributes) = (function.definition.clone(), function.attributes.clone());
    Ok(Value::Function(Rc::new(Function { definition, attributes, ..**function })))
}

fn stop_grad(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Array(array) = &args[0] else { return this.expected("a field or an ndarray", &args[0]) };
    if !this.stage.is_on_device() {
        return this.fail("misplaced-call", "this can be done only in a kernel");
    }
    let buffer = this.buffer(if let Storage::Window { whole, .. } = &array.storage { whole } else { array })?;
    this.b().effect(Op::StopGrad, &[buffer]);
    Ok(Value::None)
}

/// `surrogate(value, guide)` is `value`, with the derivative of `guide`.
fn surrogate(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    this.broadcast(args, |this, pair| {
        let scalar = this.scalar_of(&pair[0])?;
        if !scalar.is_float() || !this.stage.is_on_device() {
            return Ok(pair[0].clone());
        }
        let operands = [this.operand_as(&pair[0], scalar)?, this.operand_as(&pair[1], scalar)?];
        let result = this.b().value(Op::Surrogate, &operands, Type::of(scalar));
        Ok(Value::Number(this.number(result)))
    })
}
