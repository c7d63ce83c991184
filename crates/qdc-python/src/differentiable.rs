//! What `qdc.autograd` needs of an entry, to call it and its adjoint on arrays of its own choosing.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use qdc_loader::{Param, ParamKind, Signature};

use crate::arguments::{bind, member};
use crate::array::{Array, Field};
use crate::error::exception;
use crate::kernel::Kernel;
use crate::recording::Recording;

/// An entry that has an adjoint. Arguments are in a dict by their whole names, such as `state.x` and `state.x.grad`.
#[pyclass(module = "qdc._native", frozen)]
pub(crate) struct Differentiable {
    primal: Py<Kernel>,
    adjoint: Py<Kernel>,
}

#[pymethods]
impl Differentiable {
    #[new]
    fn new(kernel: Bound<Kernel>) -> PyResult<Self> {
        kernel.get().entry.grad().map_err(exception)?;
        Ok(Self { adjoint: kernel.getattr("grad")?.cast_into()?.unbind(), primal: kernel.unbind() })
    }

    /// The name of each array, whether the entry writes it, and whether it has a gradient.
    fn arrays(&self) -> Vec<(&str, bool, bool)> {
        let signature = self.signature();
        let has_gradient =
            |position| position + 1 < signature.params.len() && signature.primal_of(position + 1).is_some();
        let arrays = self.primal_params().filter(|(_, param)| param.kind != ParamKind::Value);
        arrays.map(|(position, param)| (&*param.name, param.is_written(), has_gradient(position))).collect()
    }

    /// Whether the field is of the entry's module.
    fn can_use(&self, field: &Bound<Field>) -> bool {
        Arc::ptr_eq(&field.as_super().get().device, &self.primal.get().device)
    }

    /// The argument for each parameter that is not a gradient.
    fn bind<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        let (declared, bound) = (bind(self.signature(), args, Some(kwargs))?, PyDict::new(args.py()));
        for (_, param) in self.primal_params() {
            bound.set_item(&param.name, member(self.signature(), param, &declared)?)?;
        }
        Ok(bound)
    }

    fn forward<'py>(&self, arguments: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
        launch(self.primal.get(), arguments)
    }

    fn backward(&self, arguments: &Bound<PyDict>) -> PyResult<()> {
        launch(self.adjoint.get(), arguments).map(drop)
    }

    /// Each field that the adjoint uses, but for gradients, with a copy of it.
    fn copy_fields(&self, py: Python<'_>) -> PyResult<Vec<(Array, Array)>> {
        let Kernel { entry, module, device, .. } = self.adjoint.get();
        device.prepare()?;
        let with_copy = |field: qdc_loader::Field| {
            let copy = module.array_of(field.element().clone(), field.shape())?;
            copy.copy_from(&field)?;
            Ok((Array::new((*field).clone(), device.clone()), Array::new(copy, device.clone())))
        };
        let primals = entry.fields().filter(|field| !field.is_gradient());
        py.detach(|| primals.map(with_copy).collect::<Result<_, _>>()).map_err(exception)
    }

    /// The gradients of fields that the adjoint uses.
    fn field_gradients(&self) -> Vec<Array> {
        let Kernel { entry, device, .. } = self.adjoint.get();
        let gradients = entry.fields().filter(qdc_loader::Field::is_gradient);
        gradients.map(|field| Array::new((*field).clone(), device.clone())).collect()
    }
}

impl Differentiable {
    fn signature(&self) -> &Signature {
        self.primal.get().entry.taped_signature()
    }

    fn primal_params(&self) -> impl Iterator<Item = (usize, &Param)> {
        let signature = self.signature();
        signature.params.iter().enumerate().filter(|&(position, _)| signature.primal_of(position).is_none())
    }
}

fn launch<'py>(kernel: &Kernel, arguments: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
    Recording::refuse_if_open(arguments.py(), "a function of torch's autograd")?;
    let Signature { name, params, .. } = kernel.entry.signature();
    let argument = |param: &Param| {
        let missing =
            || PyTypeError::new_err(format!("`{name}` uses `{}`, which autograd keeps to itself", param.name));
        arguments.get_item(&param.name)?.ok_or_else(missing)
    };
    kernel.launch(&PyTuple::new(arguments.py(), params.iter().map(argument).collect::<PyResult<Vec<_>>>()?)?)
}
