//! Fills an array from any library's.
//!
//! Invariant: a source that is on the array's own GPU never passes through the host.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Array;
use crate::dlpack::Tensor;
use crate::error::{Unsuitable, exception};
use crate::ndarray::{self, Dense};

impl Array {
    pub(super) fn copy_in(&self, source: &Bound<PyAny>) -> PyResult<()> {
        let location = Tensor::location_of(source).ok().flatten();
        match location.is_some_and(|location| self.device.location.addresses(location)) {
            true => self.copy_from_gpu(source),
            false => self.copy_from_host(source),
        }
    }

    fn copy_from_host(&self, source: &Bound<PyAny>) -> PyResult<()> {
        let source = source.py().import("qdc._interop")?.call_method1("on_host", (source,));
        let source = source.and_then(|source| ndarray::convert(&source, self.array.element().scalar));
        let source = source.map_err(|cause| self.refuse(Unsuitable::Raised("copied", cause)))?;
        let dense = Dense::of(&source).map_err(|problem| self.refuse(problem))?;
        self.expect_shape(dense.shape)?;
        // A dense view of this array that is as large can only be all of it.
        let is_itself = self.array.host_address().is_ok_and(|own| own.cast_const() == dense.bytes().as_ptr());
        if is_itself { Ok(()) } else { self.write(source.py(), 0, dense.bytes()) }
    }

    fn copy_from_gpu(&self, source: &Bound<PyAny>) -> PyResult<()> {
        let (py, scalar) = (source.py(), self.array.element().scalar);
        self.device.prepare()?;
        let source = py.import("qdc._interop")?.call_method1("made_dense", (source, self.dtype(py)))?;
        let tensor = Tensor::borrow(&source, &self.device, false).map_err(|problem| self.refuse(problem))?;
        self.expect_shape(&tensor.shape)?;
        if tensor.scalar != scalar || !tensor.is_on_gpu {
            let problem = format!("must have dtype {scalar} if it is on the GPU, but has {}", tensor.scalar);
            return Err(self.refuse(Unsuitable::Type(problem)));
        }
        // SAFETY: the tensor is dense and as large, and the device keeps it until the copy has finished.
        let queued = unsafe { self.array.copy_from_device_address(tensor.address as u64) };
        self.device.give_back(py, vec![tensor])?;
        queued.map_err(exception)
    }

    fn expect_shape(&self, found: &[usize]) -> PyResult<()> {
        let expected = self.full_shape();
        if expected != found {
            return Err(PyValueError::new_err(format!("{} needs shape {expected:?}, not {found:?}", self.subject())));
        }
        Ok(())
    }
}
