//! Reduces the integer arithmetic of a guarded task to what every shader language has.
//!
//! Afterwards no value has 8 or 16 bits, bits are counted only in a `u32`, `rem` is unsigned, and a `u1` is compared
//! only for equality.
//!
//! Invariant: the 32-bit integer that stands for a narrow one has the same value, so only ops that can leave the
//! narrow range need to change. An `f16` is only moved by now, so it counts as the `u16` with its bits.

use cranelift_entity::PrimaryMap;

use crate::ir::ScalarOp::{Abs, Add, And, Clz, Div, Eq, Le, Lt, Mul, Neg, Not, Or, Popcount, Rem, Shl, Shr, Sub};
use crate::ir::{BufferType, Builder, Function, Inst, Op, Rewrite, Scalar, ScalarOp, Type, Value};

pub fn run(task: &mut Function) {
    let original = task.types.clone();
    for ty in task.types.values_mut() {
        let (Type::Number { scalar, .. }
        | Type::Pointer { scalar, .. }
        | Type::Tile { scalar, .. }
        | Type::Buffer(BufferType { scalar, .. })) = ty;
        *scalar = widened(*scalar);
    }
    Integers { original }.run(task);
}

fn widened(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::I8 | Scalar::I16 => Scalar::I32,
        Scalar::U8 | Scalar::U16 | Scalar::F16 => Scalar::U32,
        _ => scalar,
    }
}

struct Integers {
    original: PrimaryMap<Value, Type>,
}

impl Rewrite for Integers {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let (&[result], operands) = (inst.results.as_slice(), inst.operands.as_slice()) else {
            return self.keep(b, inst);
        };
        let scalar = self.original[result].scalar();
        let is_narrow = widened(scalar) != scalar;
        let exact = match inst.op {
            Op::Scalar(op @ (Popcount | Clz)) => {
                let count = count_bits(b, op, operands[0], scalar.bits());
                b.cast(count, widened(scalar))
            }
            // Vulkan leaves the remainder of a negative operand undefined.
            Op::Scalar(Rem) if scalar.is_signed() => {
                let quotient = b.scalar(Div, operands);
                let whole = b.scalar(Mul, &[quotient, operands[1]]);
                b.scalar(Sub, &[operands[0], whole])
            }
            Op::Scalar(op @ (Lt | Le)) if b.ty(operands[0]) == Type::BOOL => {
                let is_false = b.scalar(Not, &operands[..1]);
                b.scalar(if op == Lt { And } else { Or }, &[is_false, operands[1]])
            }
            Op::Const(constant) if scalar == Scalar::F16 => b.number(b.ty(result), constant.bits().into()),
            Op::Const(constant) if is_narrow => b.constant(constant.cast(widened(scalar))),
            Op::Cast | Op::Bitcast if is_narrow => {
                let wide = b.cast(operands[0], widened(scalar));
                wrap(b, wide, scalar)
            }
            Op::Cast => b.cast(operands[0], scalar),
            Op::Scalar(op @ (Neg | Abs | Add | Sub | Mul | Not | Shl)) if is_narrow => {
                let wide = b.scalar(op, operands);
                wrap(b, wide, scalar)
            }
            _ => return self.keep(b, inst),
        };
        b.replace(result, exact);
    }
}

/// Brings `wide` into the range of `narrow`.
fn wrap(b: &mut Builder, wide: Value, narrow: Scalar) -> Value {
    if !narrow.is_signed() {
        return b.scalar_with(And, wide, (1 << narrow.bits()) - 1);
    }
    let unused = i128::from(32 - narrow.bits());
    let high = b.scalar_with(Shl, wide, unused);
    b.scalar_with(Shr, high, unused)
}

/// `popcount` or `clz` of the low `bits` of `value`, as a `u32`.
fn count_bits(b: &mut Builder, op: ScalarOp, value: Value, bits: u32) -> Value {
    let low = b.cast(value, Scalar::U32);
    if bits <= 32 {
        let own = b.scalar_with(And, low, (1 << bits) - 1);
        let count = b.scalar(op, &[own]);
        return b.scalar_with(Sub, count, if op == Clz { (32 - bits).into() } else { 0 });
    }
    let high = b.scalar_with(Shr, value, 32);
    let high = b.cast(high, Scalar::U32);
    let counts = [high, low].map(|word| b.scalar(op, &[word]));
    let sum = b.scalar(Add, &counts);
    if op == Popcount {
        return sum;
    }
    let is_short = b.scalar_with(Eq, high, 0);
    b.select(is_short, sum, counts[0])
}
