//! Ops on numbers. Their operands have been guarded, so none traps or gives poison.

use qdc_bundle::VectorLevel;

use super::emit::{Emitter, Value};
use crate::backend::by_class;
use crate::ir::{Scalar, ScalarOp, Type};

impl<'c> Emitter<'c> {
    /// `op` on operands of type `ty`.
    pub fn scalar(&self, op: ScalarOp, ty: Type, operands: &[Value<'c>]) -> Value<'c> {
        use ScalarOp::*;

        let (scalar, x) = (ty.scalar(), operands[0]);
        let names = match op {
            Neg if !scalar.is_float() => return self.scalar(Sub, ty, &[self.number(ty, 0), x]),
            Abs if !scalar.is_float() && !scalar.is_signed() => return x,
            Not => return self.scalar(Xor, ty, &[x, self.number(ty, -1)]),
            Div | Rem if !scalar.is_float() => return self.divide(op, ty, x, operands[1]),
            RsqrtEstimate => return self.rsqrt_estimate(ty, x),
            // On aarch64, `minnum` does not ignore a signalling NaN.
            Min | Max if scalar.is_float() && self.platform.level() == Some(VectorLevel::Neon) => {
                let name = if op == Min { "llvm.minimumnum" } else { "llvm.maximumnum" };
                return self.intrinsic(name, operands, self.ty(ty));
            }
            // On x86-64, LLVM calls `fmin` for any `minnum` that it makes scalar late.
            Min | Max if scalar.is_float() && !self.platform.is_gpu() => {
                let y = operands[1];
                let x_wins = self.scalar(Lt, ty, &if op == Min { [x, y] } else { [y, x] });
                let winner = self.like("arith.select", &[x_wins, x, y]);
                return self.like("arith.select", &[self.scalar(Ne, ty, &[y, y]), x, winner]);
            }
            // These are the numbers of `arith`'s predicates. For floats, only `ne` is unordered.
            Eq => return self.compare(ty, [0, 0, 1], operands),
            Ne => return self.compare(ty, [1, 1, 13], operands),
            Lt => return self.compare(ty, [2, 6, 4], operands),
            Le => return self.compare(ty, [3, 7, 5], operands),

            Neg => ["arith.negf"; 3],
            Abs => ["math.absi", "math.absi", "math.absf"],
            Add => ["arith.addi", "arith.addi", "arith.addf"],
            Sub => ["arith.subi", "arith.subi", "arith.subf"],
            Mul => ["arith.muli", "arith.muli", "arith.mulf"],
            MulAdd => ["llvm.intr.fmuladd"; 3],
            Div => ["arith.divf"; 3],
            Min => ["arith.minsi", "arith.minui", "arith.minnumf"],
            Max => ["arith.maxsi", "arith.maxui", "arith.maxnumf"],
            And => ["arith.andi"; 3],
            Or => ["arith.ori"; 3],
            Xor => ["arith.xori"; 3],
            Shl => ["arith.shli"; 3],
            Shr => ["arith.shrsi", "arith.shrui", "arith.shrui"],
            Popcount => ["math.ctpop"; 3],
            Clz => ["math.ctlz"; 3],
            Floor => ["math.floor"; 3],
            Ceil => ["math.ceil"; 3],
            Sqrt => ["math.sqrt"; 3],
            Rem | FloorDiv | FloorMod | Pow | Round | Rsqrt | Exp | Log | Sin | Cos | Tan | Tanh | Asin | Acos
            | Atan2 => {
                unreachable!("`{}` has been expanded", op.name())
            }
        };
        self.like(by_class(scalar, names), operands)
    }

    fn compare(&self, ty: Type, predicates: [i64; 3], operands: &[Value<'c>]) -> Value<'c> {
        let name = if ty.scalar().is_float() { "arith.cmpf" } else { "arith.cmpi" };
        let predicate = self.int_attribute(64, by_class(ty.scalar(), predicates));
        self.value(name, operands, self.ty(ty.with_scalar(Scalar::U1)), &[("predicate", predicate)])
    }

    /// An integer `div` or `rem`.
    fn divide(&self, op: ScalarOp, ty: Type, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        if ty.lanes() == 1 || ty.scalar().bits() > 32 {
            return self.native_divide(op, ty, x, y);
        }
        // There is no vector instruction, but a quotient of doubles is too close to be truncated wrongly.
        let double = ty.with_scalar(Scalar::F64);
        let quotient = self.scalar(ScalarOp::Div, double, &[x, y].map(|value| self.cast(value, ty, Scalar::F64)));
        let quotient = self.cast(quotient, double, ty.scalar());
        match op {
            ScalarOp::Div => quotient,
            _ => self.scalar(ScalarOp::Sub, ty, &[x, self.scalar(ScalarOp::Mul, ty, &[quotient, y])]),
        }
    }

    /// As [`Self::divide`]. This is the better form for a constant divisor, which LLVM turns into a multiplication.
    pub fn native_divide(&self, op: ScalarOp, ty: Type, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        let names = if op == ScalarOp::Div { ["arith.divsi", "arith.divui"] } else { ["arith.remsi", "arith.remui"] };
        self.like(names[usize::from(!ty.scalar().is_signed())], &[x, y])
    }

    /// AVX-512's instruction, on each register of `x`.
    fn rsqrt_estimate(&self, ty: Type, x: Value<'c>) -> Value<'c> {
        const LANES: u8 = 16;
        let (register, every_lane) = (self.ty(ty.with_lanes(LANES)), self.number(Type::of(Scalar::I16), -1));
        (0..ty.lanes()).step_by(LANES.into()).fold(x, |all, first| {
            let position = [("pos", self.int_attribute(64, first.into()))];
            let part = self.value("llvm.intr.vector.extract", &[x], register, &position);
            let part = self.intrinsic("llvm.x86.avx512.rsqrt14.ps.512", &[part, part, every_lane], register);
            self.value("llvm.intr.vector.insert", &[all, part], self.ty(ty), &position)
        })
    }

    pub fn cast(&self, value: Value<'c>, ty: Type, to: Scalar) -> Value<'c> {
        let (from, result) = (ty.scalar(), self.ty(ty.with_scalar(to)));
        let name = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            _ if from == Scalar::F16 || to == Scalar::F16 => return self.cast_half(value, ty),
            _ if to == Scalar::U1 => return self.scalar(ScalarOp::Ne, ty, &[value, self.number(ty, 0)]),
            (true, false) => {
                let name = if to.is_signed() { "arith.fptosi" } else { "arith.fptoui" };
                // A float that does not fit gives poison, which would spread from an inactive lane to the mask.
                return self.like("llvm.freeze", &[self.convert(name, value, result)]);
            }
            (false, true) if from.is_signed() => "arith.sitofp",
            (false, true) => "arith.uitofp",
            _ if to.bits() < from.bits() => by_class(from, ["arith.trunci", "arith.trunci", "arith.truncf"]),
            _ => by_class(from, ["arith.extsi", "arith.extui", "arith.extf"]),
        };
        self.convert(name, value, result)
    }

    /// From `f16` to `f32`, or back. LLVM redoes the arithmetic beside it in `half` where that is exact, which suits a
    /// GPU. On a CPU some of it would call libm, so fences prevent that.
    fn cast_half(&self, value: Value<'c>, ty: Type) -> Value<'c> {
        let [bits, single] = [Scalar::F16, Scalar::F32].map(|scalar| self.ty(ty.with_scalar(scalar)));
        let half = self.half(ty.lanes());
        let fence = |value| {
            if self.platform.is_gpu() { value } else { self.intrinsic("llvm.arithmetic.fence", &[value], single) }
        };
        if ty.scalar() == Scalar::F16 {
            fence(self.convert("arith.extf", self.convert("arith.bitcast", value, half), single))
        } else {
            self.convert("arith.bitcast", self.convert("arith.truncf", fence(value), half), bits)
        }
    }

    /// Combines the halves of a vector until one lane is left.
    pub fn reduce(&self, op: ScalarOp, ty: Type, vector: Value<'c>) -> Value<'c> {
        let lanes = usize::from(ty.lanes());
        let folded = (0..lanes.ilog2()).rev().fold(vector, |vector, level| {
            let swapped = self.shuffle(vector, vector, (0..lanes).map(|lane| lane ^ 1 << level));
            self.scalar(op, ty, &[vector, swapped])
        });
        self.extract(folded, 0, ty)
    }

    /// LLVM makes one shuffle of this where the indices turn out to be constant.
    pub fn permute(&self, ty: Type, vector: Value<'c>, indices: Value<'c>) -> Value<'c> {
        (0..ty.lanes().into()).fold(vector, |permuted, lane| {
            let index = self.extract(indices, lane, Type::INDEX);
            let taken = self.value("llvm.extractelement", &[vector, index], self.ty(ty.with_lanes(1)), &[]);
            self.insert(permuted, lane, taken)
        })
    }

    pub fn ballot(&self, mask: Value<'c>, lanes: u8) -> Value<'c> {
        let bits = self.convert("llvm.bitcast", mask, self.int(lanes.into()));
        self.convert("arith.extui", bits, self.int(64))
    }
}
