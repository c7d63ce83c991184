//! Casts between `f16` and `f32`, for targets that have no instruction for them.
//!
//! Invariant: nothing branches, and no result depends on a subnormal `f32`, which a GPU may flush to zero.

use crate::ir::Scalar::{F16, F32, I32, U16};
use crate::ir::ScalarOp::{Add, And, Lt, Min, Mul, Or, Shl, Shr, Sub};
use crate::ir::{Builder, Const, Value};

/// How many more bits of fraction an `f32` has.
const EXTRA_BITS: i128 = 13;
/// The difference between the biases, in the exponent of an `f32`.
const EXTRA_BIAS: i128 = (127 - 15) << 23;
const HALF_SIGN: i128 = 0x8000;
const HALF_LEAST_NORMAL: i128 = 0x0400;
const HALF_INFINITY: i128 = 0x7c00;
const HALF_NAN: i128 = 0x7e00;
const SINGLE_INFINITY: i128 = 0x7f80_0000;
/// The spacing of subnormal `f16`s.
const QUANTUM: f64 = 1.0 / (1 << 24) as f64;

/// The `f32` that equals an `f16`.
pub fn extend(b: &mut Builder, half: Value) -> Value {
    let bits = b.bitcast(half, U16);
    let bits = b.cast(bits, I32);
    let magnitude = b.scalar_with(And, bits, HALF_SIGN - 1);
    let aligned = b.scalar_with(Shl, magnitude, EXTRA_BITS);
    let (normal, special) = (b.scalar_with(Add, aligned, EXTRA_BIAS), b.scalar_with(Or, aligned, SINGLE_INFINITY));

    let quanta = b.cast(magnitude, F32);
    let quantum = b.repeated(Const::float(F32, QUANTUM), b.ty(half).lanes());
    let subnormal = b.scalar(Mul, &[quanta, quantum]);
    let subnormal = b.bitcast(subnormal, I32);

    let finite = if_below(b, magnitude, HALF_LEAST_NORMAL, subnormal, normal);
    let unsigned = if_below(b, magnitude, HALF_INFINITY, finite, special);
    let sign = b.scalar_with(And, bits, HALF_SIGN);
    let sign = b.scalar_with(Shl, sign, 16);
    let signed = b.scalar(Or, &[unsigned, sign]);
    b.bitcast(signed, F32)
}

/// The `f16` nearest to an `f32`, with ties to even.
pub fn round(b: &mut Builder, single: Value) -> Value {
    let bits = b.bitcast(single, I32);
    let magnitude = b.scalar_with(And, bits, i32::MAX.into());

    // Just under half of the last place that is kept, or just half if that is odd, carries when it should.
    let kept = b.scalar_with(Shr, magnitude, EXTRA_BITS);
    let parity = b.scalar_with(And, kept, 1);
    let nudged = b.scalar_with(Add, magnitude, (1 << (EXTRA_BITS - 1)) - 1 - EXTRA_BIAS);
    let nudged = b.scalar(Add, &[nudged, parity]);
    let normal = b.scalar_with(Shr, nudged, EXTRA_BITS);
    let normal = b.scalar_with(Min, normal, HALF_INFINITY);

    // The `f32`s just above this one are a quantum apart, so adding it rounds, and leaves the count in the low bits.
    let shift = Const::float(F32, QUANTUM * f64::from(1 << 23));
    let operands = [b.bitcast(magnitude, F32), b.repeated(shift, b.ty(single).lanes())];
    let shifted = b.scalar(Add, &operands);
    let shifted = b.bitcast(shifted, I32);
    let subnormal = b.scalar_with(Sub, shifted, shift.bits().into());

    let number = if_below(b, magnitude, (HALF_LEAST_NORMAL << EXTRA_BITS) + EXTRA_BIAS, subnormal, normal);
    let nan = b.number(b.ty(bits), HALF_NAN);
    let unsigned = if_below(b, magnitude, SINGLE_INFINITY + 1, number, nan);
    let sign = b.scalar_with(Shr, bits, 16);
    let sign = b.scalar_with(And, sign, HALF_SIGN);
    let signed = b.scalar(Or, &[unsigned, sign]);
    let signed = b.cast(signed, U16);
    b.bitcast(signed, F16)
}

fn if_below(b: &mut Builder, value: Value, limit: i128, below: Value, otherwise: Value) -> Value {
    let is_below = b.scalar_with(Lt, value, limit);
    b.select(is_below, below, otherwise)
}
