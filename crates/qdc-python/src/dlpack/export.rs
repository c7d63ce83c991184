//! Lends an array to another library.
//!
//! Invariant: a tensor owns its memory and no Python object, so any thread may delete it, even after the interpreter
//! has gone.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use qdc_loader::Scalar;

use super::abi::{DataType, Header, IS_COPIED, Legacy, Location, Managed, VERSION, Versioned};
use crate::array::Array;
use crate::error::exception;

/// The consumer's stream, when it wants no waiting.
const NO_STREAM: i128 = -1;

/// The arguments of `__dlpack__`.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) stream: Option<i128>,
    pub(crate) versioned: bool,
    pub(crate) location: Option<Location>,
    pub(crate) copy: Option<bool>,
}

/// All that a header points to.
struct Loan {
    memory: Memory,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

enum Memory {
    Shared(#[expect(dead_code, reason = "it keeps the memory alive")] qdc_loader::Array),
    /// In words, so that it is aligned for any scalar.
    Copied(#[expect(dead_code, reason = "it keeps the memory alive")] Vec<u64>),
}

/// The consumer has the address of `managed`, which is that of the whole.
#[repr(C)]
struct Export<T> {
    managed: T,
    loan: Loan,
}

impl Request {
    pub(crate) fn serve<'py>(&self, py: Python<'py>, array: &Array) -> PyResult<Bound<'py, PyCapsule>> {
        let (own, subject) = (array.device.location, array.subject());
        let wanted = self.location.unwrap_or(own);
        if wanted == Location::HOST && self.stream.is_some_and(|stream| stream != NO_STREAM) {
            return Err(PyValueError::new_err(format!("`stream` must be None to have {subject} on the CPU")));
        }
        let (memory, address) = match (wanted == own, self.copy) {
            (true, None | Some(false)) => self.share(py, array)?,
            (_, None | Some(true)) if wanted == Location::HOST => copy_to_host(py, array)?,
            (_, Some(false)) => {
                return Err(PyBufferError::new_err(format!(
                    "{subject} is on {own}, so only a copy can be on {wanted}"
                )));
            }
            _ => return Err(PyBufferError::new_err(format!("{subject} can be copied only to the CPU"))),
        };
        let loan = Loan::new(memory, &array.full_shape());
        let header = loan.header(array.array.element().scalar, wanted, address);
        let context = ptr::null_mut();
        if self.versioned {
            let ((major, minor), deleter) = (VERSION, Some(delete::<Versioned> as _));
            let flags = if matches!(loan.memory, Memory::Copied(_)) { IS_COPIED } else { 0 };
            capsule(py, Versioned { major, minor, context, deleter, flags, header }, loan)
        } else {
            capsule(py, Legacy { header, context, deleter: Some(delete::<Legacy>) }, loan)
        }
    }

    fn share(&self, py: Python<'_>, array: &Array) -> PyResult<(Memory, usize)> {
        let address = array.shared_address().map_err(PyBufferError::new_err)?;
        let own_stream = array.device.stream_number().map(|number| number as i128);
        if self.stream != Some(NO_STREAM) && self.stream != own_stream {
            array.device.wait(py)?;
        }
        Ok((Memory::Shared(array.array.clone()), address))
    }
}

fn copy_to_host(py: Python<'_>, array: &Array) -> PyResult<(Memory, usize)> {
    let (size, mut words) = (array.array.size(), Vec::<u64>::new());
    let count = size.div_ceil(size_of::<u64>());
    words.try_reserve_exact(count).map_err(|_| {
        exception(qdc_loader::Error::OutOfMemory(format!("cannot allocate {size} bytes to copy {}", array.subject())))
    })?;
    words.resize(count, 0);
    // SAFETY: the words hold that many bytes, and any bytes make a word.
    array.read(py, 0, unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size) })?;
    let address = words.as_mut_ptr().expose_provenance();
    Ok((Memory::Copied(words), address))
}

impl Loan {
    fn new(memory: Memory, shape: &[usize]) -> Self {
        let shape: Vec<_> = shape.iter().map(|&extent| extent as i64).collect();
        let stride = |axis: usize| shape[axis + 1..].iter().fold(1, |stride, &extent| extent.saturating_mul(stride));
        Self { memory, strides: (0..shape.len()).map(stride).collect(), shape }
    }

    fn header(&self, scalar: Scalar, location: Location, address: usize) -> Header {
        Header {
            data: ptr::with_exposed_provenance_mut(address),
            location,
            rank: self.shape.len() as i32,
            data_type: DataType::of(scalar),
            shape: self.shape.as_ptr(),
            strides: self.strides.as_ptr(),
            byte_offset: 0,
        }
    }
}

fn capsule<T: Managed>(py: Python<'_>, managed: T, loan: Loan) -> PyResult<Bound<'_, PyCapsule>> {
    let export = NonNull::from(Box::leak(Box::new(Export { managed, loan }))).cast::<c_void>();
    // SAFETY: the export lives until it is deleted, which is left to the capsule only if there is one.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, export, T::FULL, Some(delete_unless_taken::<T>))
            .inspect_err(|_| delete::<T>(export.as_ptr().cast()))
    }
}

unsafe extern "C" fn delete<T>(managed: *mut T) {
    // SAFETY: `capsule` leaked this box, and a deleter is called once.
    drop(unsafe { Box::from_raw(managed.cast::<Export<T>>()) });
}

unsafe extern "C" fn delete_unless_taken<T: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: while it has this name, the capsule owns the tensor. Neither call touches a pending exception.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, T::FULL.as_ptr()) == 1 {
            T::delete(ffi::PyCapsule_GetPointer(capsule, T::FULL.as_ptr()).cast());
        }
    }
}
