//! A scalar whose value is known.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

use super::Scalar;

/// Invariant: the bits above the type's width are zero, so equal constants compare and hash alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Const {
    scalar: Scalar,
    bits: u64,
}

impl Const {
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        Self { scalar, bits: bits & (u64::MAX >> (64 - scalar.bits())) }
    }

    /// Reads a scalar as it lies in memory.
    pub fn from_bytes(scalar: Scalar, bytes: &[u8]) -> Self {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        if scalar == Scalar::U1 { Self::bool(bits != 0) } else { Self::from_bits(scalar, bits) }
    }

    /// Wraps to an integer type, or rounds to a float type.
    pub fn int(scalar: Scalar, value: i128) -> Self {
        match scalar {
            Scalar::F16 => Self::float(scalar, value as f64),
            Scalar::F32 => Self::from_bits(scalar, (value as f32).to_bits().into()),
            Scalar::F64 => Self::from_bits(scalar, (value as f64).to_bits()),
            _ => Self::from_bits(scalar, value as u64),
        }
    }

    /// Rounds to a float type, or truncates to an integer type.
    pub fn float(scalar: Scalar, value: f64) -> Self {
        match scalar {
            Scalar::F16 => Self::from_bits(scalar, f16::from_f64(scalar.nearest(value)).to_bits().into()),
            Scalar::F32 => Self::from_bits(scalar, (value as f32).to_bits().into()),
            Scalar::F64 => Self::from_bits(scalar, value.to_bits()),
            _ => Self::int(scalar, value as i128),
        }
    }

    pub fn bool(value: bool) -> Self {
        Self::from_bits(Scalar::U1, value.into())
    }

    pub fn index(value: i32) -> Self {
        Self::int(Scalar::I32, value.into())
    }

    /// The least and the greatest value of an integer type.
    pub fn int_range(scalar: Scalar) -> (i128, i128) {
        let count = 1i128 << scalar.bits();
        if scalar.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer; a float is truncated.
    pub fn as_int(self) -> i128 {
        let unused = 64 - self.scalar.bits();
        match self.scalar {
            scalar if scalar.is_float() => self.as_float() as i128,
            scalar if scalar.is_signed() => ((self.bits << unused) as i64 >> unused).into(),
            _ => self.bits.into(),
        }
    }

    /// The value of a float; an integer is rounded.
    pub fn as_float(self) -> f64 {
        match self.scalar {
            Scalar::F16 => f16::from_bits(self.bits as u16).into(),
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            Scalar::F64 => f64::from_bits(self.bits),
            _ => self.as_int() as f64,
        }
    }

    /// Whether it differs from zero, as NaN does.
    pub fn is_true(self) -> bool {
        if self.scalar.is_float() { self.as_float() != 0.0 } else { self.bits != 0 }
    }

    /// What [`Op::Cast`](super::Op::Cast) gives.
    pub fn cast(self, to: Scalar) -> Self {
        match to {
            Scalar::U1 => Self::bool(self.is_true()),
            _ if self.scalar.is_float() => Self::float(to, self.as_float()),
            _ => Self::int(to, self.as_int()),
        }
    }

    /// Reads what `Display` writes.
    pub fn parse(scalar: Scalar, text: &str) -> Option<Self> {
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().map(|bits| Self::from_bits(scalar, bits));
        }
        match scalar {
            Scalar::F32 => text.parse::<f32>().ok().map(|value| Self::float(scalar, value.into())),
            Scalar::F16 | Scalar::F64 => text.parse().ok().map(|value| Self::float(scalar, value)),
            _ => {
                let value = text.parse().ok()?;
                Some(Self::int(scalar, value)).filter(|constant| constant.as_int() == value)
            }
        }
    }
}

impl fmt::Display for Const {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.as_float().is_nan() => write!(f, "{:#x}", self.bits),
            Scalar::F16 | Scalar::F32 => write!(f, "{:?}", self.as_float() as f32),
            Scalar::F64 => write!(f, "{:?}", self.as_float()),
            _ => write!(f, "{}", self.as_int()),
        }
    }
}
