//! The Rust types that stand for the kernel language's scalars, vectors and matrices.
//!
//! Invariant: a [`Value`] is laid out as the element it stands for, with no padding, and all-zero bytes are a valid
//! one. The traits are sealed to keep that true.

use std::{mem, slice};

use crate::{Element, Scalar};

mod sealed {
    pub trait Layout: Copy + 'static {
        const SCALAR: crate::Scalar;
        const SHAPE: &'static [usize];
    }
}

/// A [`Number`] `T`, a vector `[T; N]` or a row-major matrix `[[T; COLUMNS]; ROWS]`.
pub trait Value: sealed::Layout {}

/// `bool`, which stands for `u1`, an integer of 8 to 64 bits, [`half::f16`], `f32` or `f64`.
pub trait Number: Value {}

macro_rules! numbers {
    ($($rust:ty => $scalar:ident),*) => {$(
        impl sealed::Layout for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
            const SHAPE: &'static [usize] = &[];
        }
        impl Value for $rust {}
        impl Number for $rust {}
    )*};
}

numbers!(bool => U1, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
numbers!(half::f16 => F16, f32 => F32, f64 => F64);

impl<T: Number, const N: usize> sealed::Layout for [T; N] {
    const SCALAR: Scalar = T::SCALAR;
    const SHAPE: &'static [usize] = &[N];
}

impl<T: Number, const N: usize> Value for [T; N] {}

impl<T: Number, const ROWS: usize, const COLUMNS: usize> sealed::Layout for [[T; COLUMNS]; ROWS] {
    const SCALAR: Scalar = T::SCALAR;
    const SHAPE: &'static [usize] = &[ROWS, COLUMNS];
}

impl<T: Number, const ROWS: usize, const COLUMNS: usize> Value for [[T; COLUMNS]; ROWS] {}

pub(crate) fn has_shape(element: &Element, shape: &[usize]) -> bool {
    element.shape.iter().map(|&extent| extent as usize).eq(shape.iter().copied())
}

pub(crate) fn stands_for<T: Value>(element: &Element) -> bool {
    T::SCALAR == element.scalar && has_shape(element, T::SHAPE)
}

pub(crate) fn size_of_element(element: &Element) -> usize {
    element.width() * element.scalar.bytes()
}

pub(crate) fn zero<T: Value>() -> T {
    // SAFETY: by the module's invariant.
    unsafe { mem::zeroed() }
}

pub(crate) fn as_bytes<T: Value>(values: &[T]) -> &[u8] {
    // SAFETY: a `Value` has no padding, so each of its bytes is initialised.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Lets `write` overwrite the bytes of `values` from kernel memory.
pub(crate) fn overwrite<T: Value, R>(values: &mut [T], write: impl FnOnce(&mut [u8]) -> R) -> R {
    // SAFETY: a `Value` has no padding, and any bytes make a valid one once each `bool` is 0 or 1, as they are below.
    let target = unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast::<u8>(), size_of_val(values)) };
    let outcome = write(target);
    normalize(T::SCALAR, target);
    outcome
}

/// In kernel memory any byte but zero is true, and the host allows only 1.
pub(crate) fn normalize(scalar: Scalar, bytes: &mut [u8]) {
    if scalar == Scalar::U1 {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
}
