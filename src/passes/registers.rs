//! The vector registers of a CPU, for the passes that choose by them. Such a choice changes no result.

use qdc_bundle::{VectorLevel, abi};

use crate::ir::Type;

pub fn count(level: VectorLevel) -> u32 {
    if matches!(level, VectorLevel::Avx512 | VectorLevel::Neon) { 32 } else { 16 }
}

/// How many `f32` one holds.
pub fn lanes(level: VectorLevel) -> u8 {
    abi::unit(level)
}

/// Whether a load or a store of one can take a mask.
pub fn has_masks(level: VectorLevel) -> bool {
    matches!(level, VectorLevel::Avx2 | VectorLevel::Avx512)
}

/// How many a value takes.
pub fn for_type(ty: Type, level: VectorLevel) -> u32 {
    (ty.scalar().bits() * u32::from(ty.lanes())).div_ceil(32 * u32::from(lanes(level)))
}
