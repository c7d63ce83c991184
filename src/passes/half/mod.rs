//! Leaves `f16` as a type that is only moved: loaded, stored, selected and bit-cast.
//!
//! [`widen`] does for every target what must come ahead of library expansion. [`lower`] does the rest, once a task has
//! been mapped to its target.
//!
//! Invariant: no buffer, parameter or result changes its type.

mod convert;
pub mod lower;
pub mod widen;

use crate::ir::Scalar;

/// The type in which arithmetic on `scalar` is done.
///
/// An `f32` has over twice the digits of an `f16`, so rounding a sum, product, quotient or root to both in turn gives
/// what rounding once would.
pub fn computed_in(scalar: Scalar) -> Scalar {
    if scalar == Scalar::F16 { Scalar::F32 } else { scalar }
}
