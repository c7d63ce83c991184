//! One argument of a call, with its type erased.
//!
//! Invariant: making an argument never fails. Whatever is wrong with it is found by `check`, which can name the
//! parameter.

use std::marker::PhantomData;
use std::slice;

use qdc_bundle::abi::Slot;
use smallvec::SmallVec;

use crate::gpu::Gpu;
use crate::memory::address_of;
use crate::value::as_bytes;
use crate::{Array, Field, Scalar, Value};

const INLINE_AXES: usize = 6;

/// Makes an array of [`Arg`]s: `args![0.5f32, [0.0f32, -9.8], &x, &mut y]`.
#[macro_export]
macro_rules! args {
    ($($arg:expr),* $(,)?) => {
        [$($crate::Arg::from($arg)),*]
    };
}

/// An argument of [`Entry::call`](crate::Entry::call): a value, or a dense row-major array that it borrows.
///
/// A [`Value`] converts into a value. A reference to a slice, `Vec` or array of them converts into an array with one
/// axis; it must be `&mut` if the kernel writes to it. A reference to an [`Array`] or a [`Field`] converts into an
/// array of its own shape.
///
/// Where the type is known only at run time, a `shape` is as NumPy has it: the array's axes, then the element's.
#[derive(Clone, Debug)]
pub struct Arg<'a> {
    pub(crate) scalar: Scalar,
    pub(crate) shape: SmallVec<[usize; INLINE_AXES]>,
    pub(crate) data: Data,
    borrow: PhantomData<&'a mut [u8]>,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    /// A 4 by 4 matrix of `f32` needs no allocation.
    Value(SmallVec<[u8; 64]>),
    Array {
        address: Slot,
        size: usize,
        writable: bool,
        place: Place,
    },
}

/// Which memory an array's address is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Host,
    /// The pointer only says which.
    Gpu(*const Gpu),
    /// Device memory that the caller allocated.
    Foreign,
}

impl<'a> Arg<'a> {
    /// A value, copied from native-endian `bytes`.
    #[inline]
    pub fn value(scalar: Scalar, shape: &[usize], bytes: &[u8]) -> Self {
        Self::new(scalar, shape, Data::Value(SmallVec::from_slice(bytes)))
    }

    /// An array that the kernel only reads. `bytes` must be aligned to the size of `scalar`, or the call is refused.
    pub fn array(scalar: Scalar, shape: &[usize], bytes: &'a [u8]) -> Self {
        // SAFETY: the bytes are borrowed for `'a`, and are not marked writable.
        unsafe { Self::from_raw_parts(scalar, shape, bytes.as_ptr().cast_mut(), bytes.len(), false) }
    }

    /// An array that the kernel may write. `bytes` must be aligned to the size of `scalar`, or the call is refused.
    pub fn array_mut(scalar: Scalar, shape: &[usize], bytes: &'a mut [u8]) -> Self {
        // SAFETY: the bytes are borrowed exclusively for `'a`.
        unsafe { Self::from_raw_parts(scalar, shape, bytes.as_mut_ptr(), bytes.len(), true) }
    }

    /// An array of `size` bytes at `address`. Unlike borrowed arrays, several of these may overlap in one call.
    ///
    /// # Safety
    ///
    /// For `'a`, the bytes must be initialised and valid for reads, and for writes if `writable`.
    #[inline]
    pub unsafe fn from_raw_parts(
        scalar: Scalar,
        shape: &[usize],
        address: *mut u8,
        size: usize,
        writable: bool,
    ) -> Self {
        Self::new(scalar, shape, Data::Array { address: address_of(address), size, writable, place: Place::Host })
    }

    /// An array of `size` bytes that the caller allocated with CUDA or HIP. Any other device refuses the call.
    ///
    /// # Safety
    ///
    /// Until the kernel has finished, which may be after the call returns, the bytes must be valid on the module's
    /// device for reads, and for writes if `writable`. So must the rest of each aligned 4-byte word that holds one.
    pub unsafe fn from_device_address(
        scalar: Scalar,
        shape: &[usize],
        address: u64,
        size: usize,
        writable: bool,
    ) -> Self {
        Self::new(scalar, shape, Data::Array { address, size, writable, place: Place::Foreign })
    }

    /// Splits the first axis into `axes`, whose product must be its length, or the call is refused.
    ///
    /// `Arg::from(&mut pixels).with_shape(&[height, width])` makes a slice a picture, and `with_shape(&[])` makes a
    /// slice of one element an array of rank 0.
    #[must_use]
    pub fn with_shape(mut self, axes: &[usize]) -> Self {
        self.shape = axes.iter().chain(self.shape.iter().skip(1)).copied().collect();
        self
    }

    #[inline]
    fn new(scalar: Scalar, shape: &[usize], data: Data) -> Self {
        Self { scalar, shape: SmallVec::from_slice(shape), data, borrow: PhantomData }
    }

    #[inline]
    fn of_slice<T: Value>(values: *mut [T], writable: bool) -> Self {
        let size = values.len() * size_of::<T>();
        let data = Data::Array { address: address_of(values.cast()), size, writable, place: Place::Host };
        Self::of_elements::<T>(&[values.len()], data)
    }

    #[inline]
    pub(crate) fn of_elements<T: Value>(shape: &[usize], data: Data) -> Self {
        let shape = match shape.len() + T::SHAPE.len() {
            // Where the lengths are constants, this is only a few stores.
            rank @ ..=INLINE_AXES => {
                let extent = |axis| shape.iter().chain(T::SHAPE).copied().nth(axis).unwrap_or(0);
                SmallVec::from_buf_and_len(std::array::from_fn(extent), rank)
            }
            _ => [shape, T::SHAPE].concat().into(),
        };
        Self { scalar: T::SCALAR, shape, data, borrow: PhantomData }
    }

    pub(crate) fn size(&self) -> usize {
        match &self.data {
            Data::Value(bytes) => bytes.len(),
            Data::Array { size, .. } => *size,
        }
    }

    pub(crate) fn address(&self) -> Slot {
        match &self.data {
            Data::Value(_) => unreachable!("a plan asks only for an array's address"),
            Data::Array { address, .. } => *address,
        }
    }
}

impl<T: Value> From<T> for Arg<'_> {
    #[inline]
    fn from(value: T) -> Self {
        Self::of_elements::<T>(&[], Data::Value(SmallVec::from_slice(as_bytes(slice::from_ref(&value)))))
    }
}

impl<'a> From<&'a Array> for Arg<'a> {
    fn from(array: &'a Array) -> Self {
        let (memory, element) = (array.memory(), array.element());
        let data = Data::Array { address: memory.address(), size: array.size(), writable: true, place: memory.place() };
        let mut arg = Self::new(element.scalar, array.shape(), data);
        arg.shape.extend(element.shape.iter().map(|&extent| extent as usize));
        arg
    }
}

impl<'a> From<&'a Field> for Arg<'a> {
    fn from(field: &'a Field) -> Self {
        Self::from(&**field)
    }
}

impl<'a, T: Value> From<&'a [T]> for Arg<'a> {
    fn from(values: &'a [T]) -> Self {
        Self::of_slice((&raw const *values).cast_mut(), false)
    }
}

impl<'a, T: Value> From<&'a mut [T]> for Arg<'a> {
    fn from(values: &'a mut [T]) -> Self {
        Self::of_slice(values, true)
    }
}

impl<'a, T: Value> From<&'a Vec<T>> for Arg<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Value> From<&'a mut Vec<T>> for Arg<'a> {
    fn from(values: &'a mut Vec<T>) -> Self {
        values.as_mut_slice().into()
    }
}

impl<'a, T: Value, const N: usize> From<&'a [T; N]> for Arg<'a> {
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Value, const N: usize> From<&'a mut [T; N]> for Arg<'a> {
    fn from(values: &'a mut [T; N]) -> Self {
        values.as_mut_slice().into()
    }
}
