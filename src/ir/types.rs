//! The types of values.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Scalar;

/// `lanes` is 1 until the vectoriser has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// Written `f32`, or `f32x8`.
    Number { scalar: Scalar, lanes: u8 },
    /// The address of one component in a buffer. Written `*f32`, or `*f32x8`.
    Pointer { scalar: Scalar, lanes: u8 },
    /// Written `f32[2d]`, or `f32[2d;3]` with three components to an element.
    Buffer(BufferType),
    /// A [tile](super::TileOp) of `size` rows and as many columns. Written `f32<16>`.
    Tile { scalar: Scalar, size: u8 },
}

/// A dense row-major array of elements, each of `width` components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferType {
    pub scalar: Scalar,
    pub rank: u8,
    pub width: u32,
}

impl Type {
    pub const BOOL: Self = Self::of(Scalar::U1);
    /// The type of every index, extent and parallel loop bound.
    pub const INDEX: Self = Self::of(Scalar::I32);

    pub const fn of(scalar: Scalar) -> Self {
        Self::Number { scalar, lanes: 1 }
    }

    /// A buffer of rank 0, as a local is.
    pub const fn cell(scalar: Scalar, width: u32) -> Self {
        Self::Buffer(BufferType { scalar, rank: 0, width })
    }

    /// The scalar that it is, holds or points to.
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Number { scalar, .. } | Self::Pointer { scalar, .. } | Self::Tile { scalar, .. } => scalar,
            Self::Buffer(buffer) => buffer.scalar,
        }
    }

    pub fn lanes(self) -> u8 {
        match self {
            Self::Number { lanes, .. } | Self::Pointer { lanes, .. } => lanes,
            Self::Buffer(_) | Self::Tile { .. } => 1,
        }
    }

    pub fn with_lanes(self, lanes: u8) -> Self {
        match self {
            Self::Number { scalar, .. } => Self::Number { scalar, lanes },
            Self::Pointer { scalar, .. } => Self::Pointer { scalar, lanes },
            Self::Buffer(_) | Self::Tile { .. } => self,
        }
    }

    /// A number with as many lanes as this type.
    pub fn with_scalar(self, scalar: Scalar) -> Self {
        Self::Number { scalar, lanes: self.lanes() }
    }

    /// A pointer to one of its scalars.
    pub fn pointer(self) -> Self {
        Self::Pointer { scalar: self.scalar(), lanes: 1 }
    }

    /// The number type that memory holds for this one: a `u1` takes a byte.
    pub fn in_memory(self) -> Self {
        if self.scalar() == Scalar::U1 { self.with_scalar(Scalar::U8) } else { self }
    }

    /// An integer type that holds the bits of this number type.
    pub fn as_bits(self) -> Self {
        match self.scalar() {
            Scalar::F16 => self.with_scalar(Scalar::U16),
            Scalar::F32 => self.with_scalar(Scalar::U32),
            Scalar::F64 => self.with_scalar(Scalar::U64),
            _ => self,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number { .. })
    }

    pub fn as_buffer(self) -> Option<BufferType> {
        match self {
            Self::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number { scalar, lanes: 1 } => write!(f, "{scalar}"),
            Self::Number { scalar, lanes } => write!(f, "{scalar}x{lanes}"),
            Self::Pointer { scalar, lanes } => write!(f, "*{}", Self::Number { scalar, lanes }),
            Self::Buffer(BufferType { scalar, rank, width: 1 }) => write!(f, "{scalar}[{rank}d]"),
            Self::Buffer(BufferType { scalar, rank, width }) => write!(f, "{scalar}[{rank}d;{width}]"),
            Self::Tile { scalar, size } => write!(f, "{scalar}<{size}>"),
        }
    }
}

impl FromStr for Type {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let scalar = |name| Scalar::from_name(name).ok_or(());
        if let Some((name, shape)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) {
            let (rank, width) = shape.split_once(';').unwrap_or((shape, "1"));
            let rank = rank.strip_suffix('d').ok_or(())?.parse().map_err(drop)?;
            return Ok(Self::Buffer(BufferType { scalar: scalar(name)?, rank, width: width.parse().map_err(drop)? }));
        }
        if let Some((name, size)) = text.strip_suffix('>').and_then(|text| text.split_once('<')) {
            return Ok(Self::Tile { scalar: scalar(name)?, size: size.parse().map_err(drop)? });
        }
        let pointee = text.strip_prefix('*');
        let number = pointee.unwrap_or(text);
        let (name, lanes) = number.split_once('x').unwrap_or((number, "1"));
        let (scalar, lanes) = (scalar(name)?, lanes.parse().map_err(drop)?);
        Ok(if pointee.is_some() { Self::Pointer { scalar, lanes } } else { Self::Number { scalar, lanes } })
    }
}
