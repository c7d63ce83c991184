//! NumPy arrays as plain memory.
//!
//! Invariant: a [`Dense`] is row-major with no gaps, and holds native-endian scalars of the kernel language.
//!
//! The `numpy` crate's borrow tracking is left out. It costs more than a small launch, and would refuse one array that
//! is passed for two parameters, which kernels allow.

use std::slice;

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use qdc_loader::{Arg, Scalar};

use crate::error::Unsuitable;

/// A view of an array's header. Python code can change that, so use it before any runs.
pub(crate) struct Dense<'a> {
    scalar: Scalar,
    pub(crate) shape: &'a [usize],
    address: *mut u8,
    writable: bool,
}

impl<'a> Dense<'a> {
    #[inline]
    pub(crate) fn of(object: &'a Bound<PyAny>) -> Result<Self, Unsuitable> {
        let array = object.cast::<PyUntypedArray>().map_err(|_| Unsuitable::expected("a NumPy array", object))?;
        let dtype = array.dtype();
        let Some(scalar) = scalar_of(&dtype) else {
            return Err(Unsuitable::dtype(dtype));
        };
        if dtype.is_native_byteorder() == Some(false) {
            return Err(Unsuitable::Type(format!("has dtype {dtype}, which is not in this machine's byte order")));
        }
        if !array.is_c_contiguous() {
            return Err(Unsuitable::Type("is not C-contiguous; `numpy.ascontiguousarray` makes a copy that is".into()));
        }
        // SAFETY: the pointer is to a live ndarray, and we hold the GIL.
        let header = unsafe { &(*array.as_array_ptr()).fields };
        let writable = header.flags & NPY_ARRAY_WRITEABLE != 0;
        Ok(Self { scalar, shape: array.shape(), address: header.data.cast(), writable })
    }

    #[inline]
    fn size(&self) -> usize {
        self.shape.iter().product::<usize>() * self.scalar.bytes()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: by the module's invariant these are the array's bytes. NumPy gives even an empty array an address.
        unsafe { slice::from_raw_parts(self.address, self.size()) }
    }
}

/// Lends an array to a kernel. The argument has its own copy of the shape, so it stays valid while Python code runs.
#[inline]
pub(crate) fn argument<'a>(object: Borrowed<'a, '_, PyAny>) -> Result<Arg<'a>, Unsuitable> {
    let dense = Dense::of(&object)?;
    // SAFETY: by the module's invariant these are the array's bytes, and it keeps them while it is referenced.
    Ok(unsafe { Arg::from_raw_parts(dense.scalar, dense.shape, dense.address, dense.size(), dense.writable) })
}

#[inline]
pub(crate) fn scalar_of(dtype: &Bound<PyArrayDescr>) -> Option<Scalar> {
    Some(match (dtype.kind(), dtype.itemsize()) {
        (b'b', 1) => Scalar::U1,
        (b'i', 1) => Scalar::I8,
        (b'i', 2) => Scalar::I16,
        (b'i', 4) => Scalar::I32,
        (b'i', 8) => Scalar::I64,
        (b'u', 1) => Scalar::U8,
        (b'u', 2) => Scalar::U16,
        (b'u', 4) => Scalar::U32,
        (b'u', 8) => Scalar::U64,
        (b'f', 2) => Scalar::F16,
        (b'f', 4) => Scalar::F32,
        (b'f', 8) => Scalar::F64,
        _ => return None,
    })
}

pub(crate) fn dtype_of(py: Python<'_>, scalar: Scalar) -> Bound<'_, PyArrayDescr> {
    match scalar {
        Scalar::U1 => numpy::dtype::<bool>(py),
        Scalar::I8 => numpy::dtype::<i8>(py),
        Scalar::I16 => numpy::dtype::<i16>(py),
        Scalar::I32 => numpy::dtype::<i32>(py),
        Scalar::I64 => numpy::dtype::<i64>(py),
        Scalar::U8 => numpy::dtype::<u8>(py),
        Scalar::U16 => numpy::dtype::<u16>(py),
        Scalar::U32 => numpy::dtype::<u32>(py),
        Scalar::U64 => numpy::dtype::<u64>(py),
        Scalar::F16 => numpy::dtype::<half::f16>(py),
        Scalar::F32 => numpy::dtype::<f32>(py),
        Scalar::F64 => numpy::dtype::<f64>(py),
    }
}

/// A new array, whose bytes `fill` writes.
pub(crate) fn create<'py>(
    py: Python<'py>,
    scalar: Scalar,
    shape: &[usize],
    fill: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    static ZEROS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let array = ZEROS.import(py, "numpy", "zeros")?.call1((shape, dtype_of(py, scalar)))?;
    let dense = Dense::of(&array).map_err(|problem| problem.about("a new array"))?;
    // SAFETY: these are the array's bytes, and nothing else refers to it yet.
    fill(unsafe { slice::from_raw_parts_mut(dense.address, dense.size()) })?;
    Ok(array)
}

/// `object` as a dense array of `scalar`. NumPy converts it, and copies only if it must.
pub(crate) fn convert<'py>(object: &Bound<'py, PyAny>, scalar: Scalar) -> PyResult<Bound<'py, PyAny>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    ASARRAY.import(py, "numpy", "asarray")?.call1((object, dtype_of(py, scalar), "C"))
}
