//! The arithmetic that a plan does on the host.
//!
//! Invariant: every operation is total. Where Python would raise, a plan has a test of its own.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

use crate::Scalar;
use crate::abi::Slot;

/// What a slot holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Int(i128),
    Real(f64),
}
use Number::{Int, Real};

impl Number {
    pub(crate) fn read(slot: Slot, scalar: Scalar) -> Self {
        let unused = Slot::BITS - scalar.bits();
        match scalar {
            Scalar::F16 => Real(f16::from_bits(slot as u16).into()),
            Scalar::F32 => Real(f32::from_bits(slot as u32).into()),
            Scalar::F64 => Real(f64::from_bits(slot)),
            _ if scalar.is_signed() => Int(((slot << unused) as i64 >> unused).into()),
            _ => Int(slot.into()),
        }
    }

    pub(crate) fn real(self) -> f64 {
        match self {
            Int(int) => int as f64,
            Real(real) => real,
        }
    }

    /// Rounds to a float type, and truncates and wraps to an integer type.
    pub(crate) fn write(self, scalar: Scalar) -> Slot {
        match (self, scalar) {
            (Int(int), Scalar::F16) => Real(int as f64).write(scalar),
            (Int(int), Scalar::F32) => (int as f32).to_bits().into(),
            (Int(int), Scalar::F64) => (int as f64).to_bits(),
            (Int(int), _) => int as Slot & Slot::MAX >> (Slot::BITS - scalar.bits()),
            (Real(real), Scalar::F16) => f16::from_f64(scalar.nearest(real)).to_bits().into(),
            (Real(real), Scalar::F32) => (real as f32).to_bits().into(),
            (Real(real), Scalar::F64) => real.to_bits(),
            (Real(real), _) => Int(real as i128).write(scalar),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Int(int) => write!(f, "{int}"),
            Real(real) => write!(f, "{real:?}"),
        }
    }
}

/// What [`Step::Convert`](crate::Step::Convert) gives. A `u1` says whether the number differs from zero.
pub fn convert(slot: Slot, from: Scalar, into: Scalar) -> Slot {
    match (Number::read(slot, from), into) {
        (Int(int), Scalar::U1) => (int != 0).into(),
        (Real(real), Scalar::U1) => (real != 0.0).into(),
        (number, _) => number.write(into),
    }
}

macro_rules! operations {
    ($($variant:ident $name:literal),* $(,)?) => {
        /// Both operands have one type, which is also the result's, except that a comparison gives a `u1`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Operation {
            $($variant),*
        }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    };
}

operations! {
    Neg "neg", Abs "abs", Add "add", Sub "sub", Mul "mul", Div "div", Rem "rem", FloorDiv "floor_div",
    FloorMod "floor_mod", Pow "pow", Min "min", Max "max", Not "not", And "and", Or "or", Xor "xor", Shl "shl",
    Shr "shr", Popcount "popcount", Clz "clz", Eq "eq", Ne "ne", Lt "lt", Le "le", Floor "floor", Ceil "ceil",
    Round "round", Rint "rint", Sqrt "sqrt", Rsqrt "rsqrt", Cbrt "cbrt", Hypot "hypot", Copysign "copysign", Exp "exp",
    Exp2 "exp2", Expm1 "expm1", Log "log", Log2 "log2", Log10 "log10", Log1p "log1p", Sin "sin", Cos "cos", Tan "tan",
    Asin "asin", Acos "acos", Atan "atan", Atan2 "atan2", Sinh "sinh", Cosh "cosh", Tanh "tanh",
}

impl Operation {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|operation| operation.name() == name)
    }

    /// Gives zero for a type that the operation is not defined on.
    #[inline]
    pub fn evaluate(self, scalar: Scalar, operands: [Slot; 2]) -> Slot {
        let (order, result) = match operands.map(|slot| Number::read(slot, scalar)) {
            [Int(a), Int(b)] => (Some(a.cmp(&b)), Int(self.on_integers(a, b, scalar.bits()))),
            [Real(a), Real(b)] => (a.partial_cmp(&b), Real(self.on_reals(a, b))),
            _ => unreachable!("both have one type"),
        };
        match self {
            Self::Eq => order.is_some_and(|order| order.is_eq()).into(),
            Self::Ne => order.is_none_or(|order| order.is_ne()).into(),
            Self::Lt => order.is_some_and(|order| order.is_lt()).into(),
            Self::Le => order.is_some_and(|order| order.is_le()).into(),
            _ => result.write(scalar),
        }
    }

    pub(crate) fn on_integers(self, a: i128, b: i128, bits: u32) -> i128 {
        let (divisor, pattern) = (if b == 0 { 1 } else { b }, a as u64 & u64::MAX >> (u64::BITS - bits));
        let borrows = || a % divisor != 0 && (a < 0) != (b < 0);
        match self {
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a / divisor,
            Self::Rem => a % divisor,
            Self::FloorDiv => a / divisor - i128::from(borrows()),
            Self::FloorMod => a % divisor + if borrows() { b } else { 0 },
            Self::Pow if b < 0 && a.abs() != 1 => 0,
            Self::Pow => (0..u64::BITS).rev().fold(1i128, |power, bit| {
                power.wrapping_mul(power).wrapping_mul(if b.abs() >> bit & 1 == 1 { a } else { 1 })
            }),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Not => !a,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << b.rem_euclid(bits.into()),
            Self::Shr => a >> b.rem_euclid(bits.into()),
            Self::Popcount => pattern.count_ones().into(),
            Self::Clz => (pattern.leading_zeros() + bits - u64::BITS).into(),
            _ => 0,
        }
    }

    pub(crate) fn on_reals(self, a: f64, b: f64) -> f64 {
        let borrows = || a % b != 0.0 && (a < 0.0) != (b < 0.0);
        let or_zero_like = |real: f64, model: f64| if real == 0.0 { 0f64.copysign(model) } else { real };
        match self {
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::FloorDiv if b == 0.0 => a / b,
            Self::FloorDiv => or_zero_like(((a - a % b) / b).round() - f64::from(borrows()), a / b),
            Self::FloorMod if borrows() => a % b + b,
            Self::FloorMod => or_zero_like(a % b, b),
            Self::Pow => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Round => a.round(),
            Self::Rint => a.round_ties_even(),
            Self::Sqrt => a.sqrt(),
            Self::Rsqrt => a.sqrt().recip(),
            Self::Cbrt => a.cbrt(),
            Self::Hypot => a.hypot(b),
            Self::Copysign => a.copysign(b),
            Self::Exp => a.exp(),
            Self::Exp2 => a.exp2(),
            Self::Expm1 => a.exp_m1(),
            Self::Log => a.ln(),
            Self::Log2 => a.log2(),
            Self::Log10 => a.log10(),
            Self::Log1p => a.ln_1p(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Asin => a.asin(),
            Self::Acos => a.acos(),
            Self::Atan => a.atan(),
            Self::Atan2 => a.atan2(b),
            Self::Sinh => a.sinh(),
            Self::Cosh => a.cosh(),
            Self::Tanh => a.tanh(),
            _ => 0.0,
        }
    }
}
