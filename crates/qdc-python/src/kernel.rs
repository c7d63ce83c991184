//! A kernel as a Python callable.
//!
//! Invariant: a call with positional NumPy arrays and scalars allocates nothing, and keeps the GIL if it is known to
//! be brief.

use std::sync::Arc;

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyTuple};
use qdc_loader::{Arg, Entry, Module, Param, ParamKind, Results, Returns, Signature};
use smallvec::SmallVec;

use crate::arguments::{bind, member};
use crate::array::Array;
use crate::device::Device;
use crate::dlpack::Tensor;
use crate::error::{GradientError, Unsuitable, exception, unpicklable};
use crate::gil::ReleasedGil;
use crate::gradients::Gradients;
use crate::recording::{Loan, Recording};
use crate::{ndarray, value};

/// A compiled kernel or routine. Call it as you would the source's.
#[pyclass(module = "qdc", frozen, dict)]
pub(crate) struct Kernel {
    pub(crate) entry: Entry,
    pub(crate) module: Module,
    pub(crate) device: Arc<Device>,
    /// Whether a parameter is a dataclass, a struct or a gradient.
    takes_members: bool,
    has_checkpoints: bool,
    gradients: Gradients,
}

impl Kernel {
    /// Its attribute `grad` is its adjoint, or else a function that says why there is none.
    pub(crate) fn wrap<'py>(
        py: Python<'py>,
        entry: &Entry,
        module: &Module,
        device: &Arc<Device>,
    ) -> PyResult<Bound<'py, Self>> {
        let wrap = |own: &Entry| Self::wrap_one(py, own.clone(), entry, module.clone(), device.clone());
        let adjoint = match entry.grad() {
            Ok(adjoint) => wrap(&adjoint)?.into_any(),
            Err(refusal) => {
                let reason = refusal.to_string();
                let refuse = move |_: &Bound<PyTuple>, _: Option<&Bound<PyDict>>| -> PyResult<()> {
                    Err(GradientError::new_err(reason.clone()))
                };
                PyCFunction::new_closure(py, Some(c"grad"), None, refuse)?.into_any()
            }
        };
        let kernel = wrap(entry)?;
        if let Some(resume) = entry.resume() {
            kernel.setattr("resume", wrap(&resume)?)?;
        }
        kernel.setattr("grad", adjoint).map(|()| kernel)
    }

    /// `entry` is `exported`, or is derived from that.
    fn wrap_one<'py>(
        py: Python<'py>,
        entry: Entry,
        exported: &Entry,
        module: Module,
        device: Arc<Device>,
    ) -> PyResult<Bound<'py, Self>> {
        let (gradients, has_checkpoints) = (Gradients::of(exported), exported.resume().is_some());
        let Signature { declared, params, .. } = entry.signature();
        let takes_members = !declared.iter().map(|it| &it.name).eq(params.iter().map(|param| &param.name));
        let kernel = Bound::new(py, Self { entry, module, device, takes_members, has_checkpoints, gradients })?;
        let Signature { name, doc, .. } = kernel.get().entry.signature();
        kernel.setattr("__name__", name)?;
        kernel.setattr("__doc__", (!doc.is_empty()).then_some(doc))?;
        Ok(kernel)
    }

    /// An object for each parameter, from the arguments as the source declares them.
    fn members<'py>(&self, signature: &Signature, declared: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
        let mut objects = Vec::with_capacity(signature.params.len());
        for (position, param) in signature.params.iter().enumerate() {
            objects.push(match signature.primal_of(position) {
                Some(array) => self.gradients.find(self, &signature.params[array], &objects[array])?,
                None => member(signature, param, declared)?,
            });
        }
        PyTuple::new(declared.py(), objects)
    }

    /// `objects` has one member for each parameter, and keeps the arrays alive while the GIL is released.
    pub(crate) fn launch<'py>(&self, objects: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let signature = self.entry.signature();
        self.device.prepare()?;
        let (mut args, mut tensors) = (SmallVec::<[Arg; 32]>::new(), Vec::new());
        for (param, object) in signature.params.iter().zip(objects.iter_borrowed()) {
            args.push(self.convert(param, object, &mut tensors).map_err(|problem| self.refuse(param, problem))?);
        }

        let mut released = None;
        // SAFETY: as under Quadrants, indices and races are the Python program's to get right; docs/python.md says so.
        // Only `gil::print` touches Python from the release until the drop below.
        let results = unsafe { self.entry.call_with(&args, || released = Some(ReleasedGil::new())) };
        drop(released);
        // Even a call that failed may have queued work on them.
        if !tensors.is_empty() {
            self.device.give_back(objects.py(), tensors)?;
        }
        self.to_python(objects.py(), &results.map_err(exception)?)
    }

    #[inline(never)]
    fn record<'py>(&self, recording: &Bound<Recording>, declared: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let (py, signature) = (declared.py(), self.entry.taped_signature());
        let objects = self.members(signature, declared)?;
        self.device.prepare()?;
        let (mut args, mut tensors, mut loans) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (param, object)) in signature.params.iter().zip(objects.iter_borrowed()).enumerate() {
            let earlier = tensors.len();
            args.push(self.convert(param, object, &mut tensors).map_err(|problem| self.refuse(param, problem))?);
            let loan = |tensor| Ok(Loan::of(self, position, self.gradients.unwatched(param, &object)?, tensor));
            loans.extend(tensors.get(earlier).map(loan).transpose().map_err(|problem| self.refuse(param, problem))?);
        }
        // SAFETY: the arguments came from the objects, and through the loans.
        let results = unsafe { recording.try_borrow_mut()?.call(self, &args, &objects, loans) };
        self.device.give_back(py, tensors)?;
        self.to_python(py, &results?)
    }

    fn to_python<'py>(&self, py: Python<'py>, results: &Results) -> PyResult<Bound<'py, PyAny>> {
        let mut objects = results.iter().map(|(element, bytes)| value::decode(py, element, bytes));
        match &self.entry.signature().returns {
            Returns::Nothing | Returns::One(_) => objects.next().unwrap_or_else(|| Ok(py.None().into_bound(py))),
            Returns::Tuple(_) => Ok(PyTuple::new(py, objects.collect::<PyResult<Vec<_>>>()?)?.into_any()),
            Returns::Struct(names, _) => {
                let members = names.iter().zip(objects.collect::<PyResult<Vec<_>>>()?).collect::<Vec<_>>();
                let make = if self.has_checkpoints { "status_of" } else { "struct_of" };
                py.import("qdc._structs")?.getattr(make)?.call1((members,))
            }
        }
    }

    pub(crate) fn refuse(&self, param: &Param, problem: Unsuitable) -> PyErr {
        problem.about(format_args!("argument `{}` of `{}`", param.name, self.entry.signature().name))
    }

    /// An argument that is borrowed through DLPack is valid only while the tensor that it adds to `tensors` is.
    #[inline]
    fn convert<'a>(
        &self,
        param: &Param,
        object: Borrowed<'a, '_, PyAny>,
        tensors: &mut Vec<Tensor>,
    ) -> Result<Arg<'a>, Unsuitable> {
        match param.kind {
            ParamKind::Value => {
                let mut bytes = value::Bytes::new();
                value::encode(&object, &param.element, &mut bytes)?;
                Ok(Arg::value(param.element.scalar, &value::shape_of(&param.element), &bytes))
            }
            ParamKind::Array { .. } if object.is_instance_of::<PyUntypedArray>() => ndarray::argument(object),
            ParamKind::Array { .. } if let Ok(array) = object.cast::<Array>() => Ok(Arg::from(&array.get().array)),
            ParamKind::Array { written, .. } => {
                let object = self.gradients.unwatched(param, &object)?;
                let tensor = tensors.push_mut(Tensor::borrow(&object, &self.device, written)?);
                // SAFETY: `launch` hands the tensors to the device, which keeps them for as long as it needs.
                Ok(unsafe { tensor.lend() })
            }
        }
    }
}

#[pymethods]
impl Kernel {
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let signature = self.entry.signature();
        let is_in_order = kwargs.is_none() && args.len() == signature.declared.len();
        let declared = if is_in_order { args } else { &bind(signature, args, kwargs)? };
        match Recording::of_this_thread(args.py()) {
            Some(recording) => self.record(&recording, declared),
            None if self.takes_members => self.launch(&self.members(signature, declared)?),
            None => self.launch(declared),
        }
    }

    fn __reduce__(&self) -> PyResult<()> {
        let subject = format!("the kernel `{}`", self.entry.signature().name);
        Err(unpicklable(subject, "call `qdc.load` in each worker"))
    }

    fn __repr__(&self) -> String {
        let Signature { name, params, .. } = self.entry.signature();
        let describe = |Param { name, element, kind }: &Param| match kind {
            ParamKind::Value => format!("{name}: {element}"),
            ParamKind::Array { rank, .. } => format!("{name}: NDArray[{element}, {rank}]"),
        };
        format!("<qdc.Kernel {name}({})>", params.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}
