//! Borrows another library's array.
//!
//! Invariant: a [`Tensor`] is row-major with no gaps, holds scalars of the kernel language, and is in host memory or on
//! the GPU that it was borrowed for. What its producer had queued on it comes before that GPU's next work.

use std::ptr::{self, NonNull};
use std::slice;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use pyo3::{ffi, intern};
use qdc_loader::{Arg, Scalar};
use smallvec::SmallVec;

use super::abi::{Header, IS_COPIED, Legacy, Location, Managed, READ_ONLY, VERSION, Versioned};
use crate::device::Device;
use crate::error::Unsuitable;

/// Its memory stays valid until it is dropped.
pub(crate) struct Tensor {
    pub(crate) scalar: Scalar,
    pub(crate) shape: SmallVec<[usize; 6]>,
    pub(crate) address: usize,
    pub(crate) is_on_gpu: bool,
    size: usize,
    writable: bool,
    _owner: Owner,
}

enum Owner {
    Legacy(NonNull<Legacy>),
    Versioned(NonNull<Versioned>),
}

// SAFETY: only the deleter is used after construction, and DLPack lets any thread call that.
unsafe impl Send for Owner {}

impl Tensor {
    /// Where `object` says its memory is, if it is a producer.
    pub(crate) fn location_of(object: &Bound<PyAny>) -> PyResult<Option<Location>> {
        let method = object.getattr_opt(intern!(object.py(), "__dlpack_device__"))?;
        method.map(|method| Ok(method.call0()?.extract::<(i32, i32)>()?.into())).transpose()
    }

    pub(crate) fn borrow(object: &Bound<PyAny>, device: &Device, written: bool) -> Result<Self, Unsuitable> {
        static CAPSULE_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let expected = || Unsuitable::expected("a NumPy array, a `qdc.Array` or a DLPack tensor", object);
        let claimed = Self::location_of(object)?.ok_or_else(expected)?;
        let is_on_gpu = !claimed.is_host();
        if is_on_gpu && !device.location.addresses(claimed) {
            return Err(out_of_reach(claimed, device.location));
        }
        let stream = device.stream_number().filter(|_| is_on_gpu);
        let capsule_of = CAPSULE_OF.import(object.py(), "qdc._interop", "capsule_of")?;
        let owner = Owner::take(&capsule_of.call1((object, VERSION, stream, written))?)?;

        let (header, flags) = owner.contents()?;
        let is_as_claimed =
            if is_on_gpu { device.location.addresses(header.location) } else { header.location.is_host() };
        if !is_as_claimed {
            return Err(Unsuitable::Type(format!("says it is on {claimed}, but is on {}", header.location)));
        }
        if written && flags & IS_COPIED != 0 {
            return Err(Unsuitable::Type("is written by the kernel, but its library lends only a copy".into()));
        }
        let data_type = header.data_type;
        let scalar = data_type.scalar().ok_or_else(|| Unsuitable::dtype(data_type))?;
        let (shape, size) = dense_shape(header, scalar)?;
        if header.data.is_null() && size > 0 {
            return Err(Unsuitable::Type("has no memory".into()));
        }
        let address = header.data.expose_provenance().wrapping_add(header.byte_offset as usize);
        Ok(Self { scalar, shape, address, is_on_gpu, size, writable: flags & READ_ONLY == 0, _owner: owner })
    }

    /// Its address, and its size in bytes.
    pub(crate) fn span(&self) -> (usize, usize) {
        (self.address, self.size)
    }

    /// # Safety
    ///
    /// The tensor must live until the kernel that is given the argument has finished.
    pub(crate) unsafe fn lend<'a>(&self) -> Arg<'a> {
        let Self { scalar, ref shape, address, size, writable, .. } = *self;
        // SAFETY: by the module's invariant and this function's contract. Device allocations are of whole words.
        unsafe {
            match self.is_on_gpu {
                true => Arg::from_device_address(scalar, shape, address as u64, size, writable),
                false => Arg::from_raw_parts(scalar, shape, ptr::with_exposed_provenance_mut(address), size, writable),
            }
        }
    }
}

fn out_of_reach(tensor: Location, module: Location) -> Unsuitable {
    Unsuitable::Type(match tensor == module {
        true => format!("is on {tensor}, where libraries cannot share memory with a kernel"),
        false => format!("is on {tensor}, but the module is on {module}"),
    })
}

/// Its extents, and its size in bytes.
fn dense_shape(header: &Header, scalar: Scalar) -> Result<(SmallVec<[usize; 6]>, usize), Unsuitable> {
    let malformed = || Unsuitable::Type("has a DLPack shape that no array can have".into());
    let rank = usize::try_from(header.rank).map_err(|_| malformed())?;
    // SAFETY: each of these pointers is null, or leads to a number for each axis.
    let per_axis = |numbers: *const i64| (!numbers.is_null()).then(|| unsafe { slice::from_raw_parts(numbers, rank) });
    let extents = per_axis(header.shape).or((rank == 0).then_some(&[])).ok_or_else(malformed)?;
    let shape: Result<SmallVec<_>, _> = extents.iter().map(|&extent| usize::try_from(extent)).collect();
    let shape = shape.map_err(|_| malformed())?;
    let size = shape.iter().try_fold(scalar.bytes(), |size, &extent| size.checked_mul(extent)).ok_or_else(malformed)?;

    // A stride that is never taken can be anything.
    if let Some(strides) = per_axis(header.strides).filter(|_| size > 0) {
        let mut dense = 1;
        for (&extent, &stride) in shape.iter().zip(strides).rev() {
            if extent > 1 && usize::try_from(stride) != Ok(dense) {
                let problem = format!("is not C-contiguous: it has shape {shape:?} and strides {strides:?}");
                return Err(Unsuitable::Type(problem));
            }
            dense *= extent;
        }
    }
    Ok((shape, size))
}

impl Owner {
    fn take(capsule: &Bound<PyAny>) -> Result<Self, Unsuitable> {
        fn take<T: Managed>(capsule: &Bound<PyAny>) -> Option<NonNull<T>> {
            let pointer = capsule.cast::<PyCapsule>().ok()?.pointer_checked(Some(T::FULL)).ok()?;
            // SAFETY: it is a valid capsule, so this cannot fail, and the name lives for ever.
            unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), T::EMPTIED.as_ptr()) };
            Some(pointer.cast())
        }
        let owner = take(capsule).map(Self::Versioned).or_else(|| take(capsule).map(Self::Legacy));
        owner.ok_or_else(|| Unsuitable::Type("has a `__dlpack__` that gives no unused DLPack capsule".into()))
    }

    /// The header and the flags.
    fn contents(&self) -> Result<(&Header, u64), Unsuitable> {
        // SAFETY: the tensor is ours until we are dropped, and its version comes first in every version.
        unsafe {
            match *self {
                Self::Legacy(tensor) => Ok((&tensor.as_ref().header, 0)),
                Self::Versioned(tensor) => match (*tensor.as_ptr()).major {
                    major if major == VERSION.0 => Ok((&tensor.as_ref().header, tensor.as_ref().flags)),
                    major => Err(Unsuitable::Type(format!("is in version {major} of DLPack, not {}", VERSION.0))),
                },
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: we emptied the capsule, so the tensor is ours.
        unsafe {
            match *self {
                Self::Legacy(tensor) => Managed::delete(tensor.as_ptr()),
                Self::Versioned(tensor) => Managed::delete(tensor.as_ptr()),
            }
        }
    }
}
