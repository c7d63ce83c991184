//! Removes the last arithmetic on `f16` from a widened task that has been mapped to its target.
//!
//! Afterwards an `f16` is only moved, or else cast to and from `f32` where an instruction does that.

use super::convert;
use crate::ir::Scalar::{F16, F32};
use crate::ir::{Builder, Function, Inst, Op, Rewrite, Value};
use crate::passes::retry::retry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Casts {
    /// Every device of the target has instructions that round to nearest and keep subnormals.
    Native,
    Emulated,
}

pub fn run(function: &mut Function, mut casts: Casts) {
    if function.types.values().any(|ty| ty.scalar() == F16) {
        casts.run(function);
    }
}

impl Rewrite for Casts {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let (&[result], &[first, ..]) = (inst.results.as_slice(), inst.operands.as_slice()) else {
            return self.keep(b, inst);
        };
        let lowered = match (inst.op, b.ty(first).scalar(), b.ty(result).scalar()) {
            (Op::Cast, F16, F32) => self.extend(b, first),
            (Op::Cast, F32, F16) => self.round(b, first),
            (Op::Reduce(op), F16, _) => {
                let lanes = self.extend(b, first);
                let total = b.reduce(op, lanes);
                self.round(b, total)
            }
            (Op::Atomic(op), F16, _) => retry(b, first, |b, old| {
                let operands = [old, inst.operands[1]].map(|operand| self.extend(b, operand));
                let new = b.scalar(op, &operands);
                self.round(b, new)
            }),
            _ => return self.keep(b, inst),
        };
        b.replace(result, lowered);
    }
}

impl Casts {
    fn extend(self, b: &mut Builder, half: Value) -> Value {
        if self == Self::Native { b.cast(half, F32) } else { convert::extend(b, half) }
    }

    fn round(self, b: &mut Builder, single: Value) -> Value {
        if self == Self::Native { b.cast(single, F16) } else { convert::round(b, single) }
    }
}
