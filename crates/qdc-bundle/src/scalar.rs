//! The number types.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A number type of the kernel language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    /// A truth value. In memory it is a byte, and any byte but zero is true.
    U1,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// IEEE 754's binary16.
    F16,
}

impl Scalar {
    pub const ALL: &[Self] = {
        use Scalar::*;
        &[U1, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, F16]
    };

    /// The name in kernel source, after `qd.`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::U1 => "u1",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|scalar| scalar.name() == name)
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::U1 => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 | Self::F16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
        }
    }

    /// The size in memory, which is also the alignment.
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// `value` rounded to this float type, with ties to even. Any other type leaves it as it is.
    ///
    /// Use it ahead of the `half` crate's `f16::from_f64`, which rounds twice.
    pub fn nearest(self, value: f64) -> f64 {
        match self {
            Self::F16 => {
                let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
                let spacing = binade.clamp(1.0 / 16384.0, 32768.0) / 1024.0;
                let rounded = (value / spacing).round_ties_even() * spacing;
                if rounded.abs() > 65504.0 { f64::INFINITY.copysign(value) } else { rounded }
            }
            Self::F32 => (value as f32).into(),
            _ => value,
        }
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
