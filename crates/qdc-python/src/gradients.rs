//! The gradients of an entry's array arguments, which are their `.grad`.
//!
//! Invariant: only an array that the entry does not write may lack one. It is then a constant, and what would be added
//! to its gradient goes to a spare array that nothing reads.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use qdc_loader::{Entry, Param};

use crate::array::Array;
use crate::error::{Unsuitable, exception};
use crate::kernel::Kernel;

pub(crate) struct Gradients {
    /// The names of the arrays whose gradient the entry or its adjoint takes.
    differentiated: HashSet<String>,
    /// Those that may be constants, each with the spare array of its latest call.
    spares: HashMap<String, Mutex<Option<qdc_loader::Array>>>,
}

impl Gradients {
    /// For `primal`, and for its adjoint.
    pub(crate) fn of(primal: &Entry) -> Self {
        let (own, taped) = (primal.signature(), primal.taped_signature());
        let pairs =
            (0..taped.params.len()).filter_map(|at| Some((&taped.params[taped.primal_of(at)?], &taped.params[at])));
        let may_be_constant = |(array, gradient): &(&Param, &Param)| {
            !array.is_written() && own.params.iter().all(|param| param.name != gradient.name)
        };
        Self {
            differentiated: pairs.clone().map(|(array, _)| array.name.clone()).collect(),
            spares: pairs.filter(may_be_constant).map(|(array, _)| (array.name.clone(), Mutex::default())).collect(),
        }
    }

    /// The gradient of `array`, which is the argument for `param`.
    pub(crate) fn find<'py>(
        &self,
        kernel: &Kernel,
        param: &Param,
        array: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = array.py();
        let gradient = py.import("qdc._interop")?.call_method1("gradient_of", (array,))?;
        if !gradient.is_none() {
            return Ok(gradient);
        }
        let Some(spare) = self.spares.get(&param.name) else {
            let advice = "make it with `needs_grad=True`, or pass a tensor that has `requires_grad`";
            return Err(kernel.refuse(param, Unsuitable::Type(format!("has no `grad`: {advice}"))));
        };
        let shape = match array.cast::<Array>() {
            Ok(array) => Ok(array.get().full_shape()),
            Err(_) => array.getattr("shape").and_then(|shape| shape.extract::<Vec<usize>>()),
        };
        let shape = shape.map_err(|_| kernel.refuse(param, Unsuitable::expected("an array", array)))?;
        kernel.device.prepare()?;
        let mut latest = spare.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = match latest.take().filter(|spare| spare.shape() == shape) {
            Some(spare) => spare,
            None => kernel.module.array_of(param.element.scalar.into(), &shape).map_err(exception)?,
        };
        *latest = Some(spare.clone());
        drop(latest);
        Ok(Bound::new(py, Array::new(spare, kernel.device.clone()))?.into_any())
    }

    /// `tensor` out of the sight of its library's own autodiff, if it is the adjoint that will give it a gradient.
    pub(crate) fn unwatched<'py>(&self, param: &Param, tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if !self.differentiated.contains(&param.name) {
            return Ok(tensor.clone());
        }
        tensor.py().import("qdc._interop")?.call_method1("unwatched", (tensor,))
    }
}
