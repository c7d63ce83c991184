//! A borrowed array of known type, on the host or on a device.
//!
//! Invariant: a view is `MUTABLE` only if its memory may be written through it. Its shape may not fit its size: as with
//! an [`Arg`], the call finds that, and names the parameter.

use std::marker::PhantomData;

use qdc_bundle::abi::Slot;

use crate::arg::{Data, Place};
use crate::memory::address_of;
use crate::{Arg, Tensor, Value};

/// A dense row-major array that a kernel reads in place: `RANK` axes, with elements of type `T`.
///
/// A reference to a [`Tensor`] or to another view converts into one. So does a reference to a slice, `Vec` or array, if
/// the rank is 1.
///
/// Only kernels reach the memory through a view, so even a [`ViewMut`] can be copied. That lets one array be given to
/// several calls on a [`Tape`](crate::Tape).
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T, const RANK: usize, const MUTABLE: bool = false> {
    address: Slot,
    size: usize,
    place: Place,
    shape: [usize; RANK],
    borrow: PhantomData<&'a mut [T]>,
}

/// A [`View`] that a kernel may also write. It borrows host memory with `&mut`.
pub type ViewMut<'a, T, const RANK: usize> = View<'a, T, RANK, true>;

// SAFETY: it stands for a reference to numbers or to a `Tensor`, and the pointer in its place is only compared.
unsafe impl<T: Value, const RANK: usize, const MUTABLE: bool> Send for View<'_, T, RANK, MUTABLE> {}
// SAFETY: as above.
unsafe impl<T: Value, const RANK: usize, const MUTABLE: bool> Sync for View<'_, T, RANK, MUTABLE> {}

impl<'a, T: Value, const RANK: usize> View<'a, T, RANK> {
    /// The product of `shape` must be the number of `values`, or the call is refused.
    pub fn of(values: &'a [T], shape: [usize; RANK]) -> Self {
        Self::new(address_of(values.as_ptr().cast_mut().cast()), size_of_val(values), Place::Host, shape)
    }
}

impl<'a, T: Value, const RANK: usize> ViewMut<'a, T, RANK> {
    /// The product of `shape` must be the number of `values`, or the call is refused.
    pub fn of_mut(values: &'a mut [T], shape: [usize; RANK]) -> Self {
        let size = size_of_val(values);
        Self::new(address_of(values.as_mut_ptr().cast()), size, Place::Host, shape)
    }
}

impl<T: Value, const RANK: usize, const MUTABLE: bool> View<'_, T, RANK, MUTABLE> {
    /// Unlike borrowed arrays, several of these may overlap in one call.
    ///
    /// # Safety
    ///
    /// As for [`Arg::from_raw_parts`], for as many elements as `shape` has.
    pub unsafe fn from_raw_parts(first: *mut T, shape: [usize; RANK]) -> Self {
        Self::new(address_of(first.cast()), size_of_array::<T>(&shape), Place::Host, shape)
    }

    /// Memory that the caller allocated with CUDA or HIP.
    ///
    /// # Safety
    ///
    /// As for [`Arg::from_device_address`], for as many elements as `shape` has.
    pub unsafe fn from_device_address(address: u64, shape: [usize; RANK]) -> Self {
        Self::new(address, size_of_array::<T>(&shape), Place::Foreign, shape)
    }

    fn new(address: Slot, size: usize, place: Place, shape: [usize; RANK]) -> Self {
        Self { address, size, place, shape, borrow: PhantomData }
    }
}

fn size_of_array<T>(shape: &[usize]) -> usize {
    shape.iter().fold(size_of::<T>(), |size, &extent| size.saturating_mul(extent))
}

impl<'a, T: Value, const RANK: usize, const MUTABLE: bool> From<View<'a, T, RANK, MUTABLE>> for Arg<'a> {
    #[inline]
    fn from(View { address, size, place, shape, .. }: View<'a, T, RANK, MUTABLE>) -> Self {
        Self::of_elements::<T>(&shape, Data::Array { address, size, writable: MUTABLE, place })
    }
}

impl<'a, T: Value, const RANK: usize, const MUTABLE: bool> From<&'a Tensor<T, RANK>> for View<'a, T, RANK, MUTABLE> {
    fn from(tensor: &'a Tensor<T, RANK>) -> Self {
        let (array, memory) = (tensor.as_array(), tensor.as_array().memory());
        Self::new(memory.address(), array.size(), memory.place(), tensor.shape())
    }
}

impl<'a, T: Value, const RANK: usize, const MUTABLE: bool> From<&'a View<'_, T, RANK, MUTABLE>> for View<'a, T, RANK> {
    fn from(view: &'a View<T, RANK, MUTABLE>) -> Self {
        Self::new(view.address, view.size, view.place, view.shape)
    }
}

impl<'a, T: Value, const RANK: usize> From<&'a mut ViewMut<'_, T, RANK>> for ViewMut<'a, T, RANK> {
    fn from(view: &'a mut ViewMut<T, RANK>) -> Self {
        Self::new(view.address, view.size, view.place, view.shape)
    }
}

macro_rules! views_of {
    ($($container:ty $(=> $length:ident)?),*) => {$(
        impl<'a, T: Value $(, const $length: usize)?> From<&'a $container> for View<'a, T, 1> {
            fn from(values: &'a $container) -> Self {
                Self::of(values, [values.len()])
            }
        }

        impl<'a, T: Value, const MUTABLE: bool $(, const $length: usize)?> From<&'a mut $container>
            for View<'a, T, 1, MUTABLE>
        {
            fn from(values: &'a mut $container) -> Self {
                let length = values.len();
                Self::new(address_of(values.as_mut_ptr().cast()), length * size_of::<T>(), Place::Host, [length])
            }
        }
    )*};
}

views_of!([T], Vec<T>, [T; N] => N);
