//! Keeps operands within what every target's instructions take, so that back ends need no checks of their own.
//!
//! Afterwards no divisor is zero, no quotient overflows, and every shift count is less than the width. A float
//! becomes a narrow integer by way of `i32`, so that it wraps where some instructions would saturate.

use crate::ir::Scalar::{I8, I16, I32, U8, U16};
use crate::ir::ScalarOp::{And, Div, Eq, Or, Rem, Shl, Shr};
use crate::ir::{Builder, Const, Function, Inst, Op, Rewrite, Value};

pub fn run(function: &mut Function) {
    Guard.run(function);
}

struct Guard;

impl Rewrite for Guard {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if let (Op::Cast, [x]) = (inst.op, inst.operands.as_mut_slice())
            && b.ty(*x).scalar().is_float()
            && matches!(b.ty(inst.results[0]).scalar(), I8 | U8 | I16 | U16)
        {
            *x = b.cast(*x, I32);
        }
        if let (Op::Scalar(op), [x, y]) = (inst.op, inst.operands.as_mut_slice()) {
            let scalar = b.ty(*x).scalar();
            match op {
                Shl | Shr => *y = b.scalar_with(And, *y, (scalar.bits() - 1).into()),
                Div | Rem if !scalar.is_float() => *y = safe_divisor(b, *x, *y),
                _ => {}
            }
        }
        self.keep(b, inst);
    }
}

/// One in place of zero, and where the quotient would overflow: dividing by one then gives what wrapping would.
fn safe_divisor(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let mut traps = b.scalar_with(Eq, y, 0);
    if ty.scalar().is_signed() {
        let extremes = [b.scalar_with(Eq, x, Const::int_range(ty.scalar()).0), b.scalar_with(Eq, y, -1)];
        let overflows = b.scalar(And, &extremes);
        traps = b.scalar(Or, &[traps, overflows]);
    }
    let one = b.number(ty, 1);
    b.select(traps, one, y)
}
