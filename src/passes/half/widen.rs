//! Does the arithmetic of `f16` in `f32`, rounding after each op.
//!
//! Afterwards no scalar op takes an `f16`, an `f16` is cast only to and from `f32`, and an atomic updates only one.

use super::computed_in;
use crate::ir::Scalar::{F16, F32, F64};
use crate::ir::ScalarOp::{Add, And, Or};
use crate::ir::{Builder, Function, Inst, Op, Rewrite, Scalar, Value, Values};

pub fn run(function: &mut Function) {
    if function.types.values().any(|ty| ty.scalar() == F16) {
        Widen.run(function);
    }
}

struct Widen;

impl Rewrite for Widen {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        if !inst.operands.iter().chain(&inst.results).any(|&value| b.ty(value).scalar() == F16) {
            return self.keep(b, inst);
        }
        let wide = match inst.op {
            Op::Scalar(op) => {
                let operands: Values = inst.operands.iter().map(|&operand| b.cast(operand, computed_in(F16))).collect();
                b.scalar(op, &operands)
            }
            Op::Cast if b.ty(inst.operands[0]).scalar() == F64 => rounded_to_odd(b, inst.operands[0]),
            // An integer that `f32` has to round is an infinite `f16` either way.
            Op::Cast => b.cast(inst.operands[0], F32),
            Op::Atomic(_) if inst.results.len() > 1 => return split(b, &inst),
            _ => return self.keep(b, inst),
        };
        let result = b.cast(wide, b.ty(inst.results[0]).scalar());
        b.replace(inst.results[0], result);
    }
}

/// An `f64` cut to an `f32` whose last bit is set if any was lost. Rounding that again is as good as rounding once,
/// where the nearest `f32` might be a tie that the `f64` was not.
fn rounded_to_odd(b: &mut Builder, double: Value) -> Value {
    const LOST: i128 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let bits = b.bitcast(double, Scalar::U64);
    let lost = b.scalar_with(And, bits, LOST);
    let carry = b.scalar_with(Add, lost, LOST);
    let marked = b.scalar(Or, &[bits, carry]);
    let kept = b.scalar_with(And, marked, !LOST);
    let short = b.bitcast(kept, F64);
    b.cast(short, F32)
}

/// One atomic for each component. Once a pointer has been through lanes, nothing can step along from it.
fn split(b: &mut Builder, atomic: &Inst) {
    let mut operands = Values::from(b.definition(atomic.operands[0]).expect("a pointer comes from `element`").1);
    let first = operands.pop().expect("`element` takes a component");
    for (step, (&result, &input)) in atomic.results.iter().zip(&atomic.operands[1..]).enumerate() {
        let component = b.scalar_with(Add, first, step as i128);
        let pointer = b.element(operands[0], &operands[1..], component);
        let old = b.value(atomic.op, &[pointer, input], b.ty(result));
        b.replace(result, old);
    }
}
