//! A kernel as a Python callable.
//!
//! Invariant: a call with positional NumPy arrays and scalars allocates nothing, and keeps the GIL if it is known to
//! be brief.

use std::sync::Arc;

use numpy::PyUntypedArray;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use qdc_loader::{Arg, Entry, Param, ParamKind, Results, Returns, Signature};
use smallvec::SmallVec;

use crate::array::Array;
use crate::device::Device;
use crate::dlpack::Tensor;
use crate::error::{Unsuitable, exception, unpicklable};
use crate::gil::ReleasedGil;
use crate::{ndarray, value};

/// A compiled kernel or routine. Call it as you would the source's.
#[pyclass(module = "qdc", frozen, dict)]
pub(crate) struct Kernel {
    entry: Entry,
    device: Arc<Device>,
    /// Whether a parameter is a dataclass or a struct.
    takes_members: bool,
}

impl Kernel {
    pub(crate) fn wrap(py: Python<'_>, entry: Entry, device: Arc<Device>) -> PyResult<Bound<'_, Self>> {
        let Signature { declared, params, .. } = entry.signature();
        let takes_members = !declared.iter().map(|it| &it.name).eq(params.iter().map(|param| &param.name));
        let kernel = Bound::new(py, Self { entry, device, takes_members })?;
        let Signature { name, doc, .. } = kernel.get().entry.signature();
        kernel.setattr("__name__", name)?;
        kernel.setattr("__doc__", (!doc.is_empty()).then_some(doc))?;
        Ok(kernel)
    }

    /// `objects` has one member for each parameter, and keeps the arrays alive while the GIL is released.
    fn launch<'py>(&self, objects: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let Signature { name, params, returns, .. } = self.entry.signature();
        self.device.prepare()?;
        let (mut args, mut tensors) = (SmallVec::<[Arg; 32]>::new(), Vec::new());
        for (param, object) in params.iter().zip(objects.iter_borrowed()) {
            let arg = self.convert(param, object, &mut tensors);
            args.push(arg.map_err(|problem| problem.about(format_args!("argument `{}` of `{name}`", param.name)))?);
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
        to_python(objects.py(), returns, &results.map_err(exception)?)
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
        if self.takes_members { self.launch(&members(signature, declared)?) } else { self.launch(declared) }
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

/// Puts positional and keyword arguments in the order of the parameters.
fn bind<'py>(
    Signature { name, declared: params, .. }: &Signature,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyTuple>> {
    let refuse = |problem: String| {
        let params: Vec<_> = params.iter().map(|param| param.name.as_str()).collect();
        PyTypeError::new_err(format!("`{name}({})` {problem}", params.join(", ")))
    };
    if args.len() > params.len() {
        return Err(refuse(format!("was given too many arguments: {}", args.len())));
    }
    let mut bound: Vec<_> = args.iter().map(Some).collect();
    bound.resize(params.len(), None);
    for (keyword, object) in kwargs.into_iter().flatten() {
        let keyword = keyword.extract::<&str>()?;
        let position = params.iter().position(|param| param.name == keyword);
        let position = position.ok_or_else(|| refuse(format!("has no parameter `{keyword}`")))?;
        if bound[position].replace(object).is_some() {
            return Err(refuse(format!("was given `{keyword}` twice")));
        }
    }
    let bound = bound.into_iter().zip(params);
    let bound = bound.map(|(object, param)| match (object, &param.default) {
        (Some(object), _) => Ok(object),
        (None, Some(default)) => number_or_lists(args.py(), default),
        (None, None) => Err(refuse(format!("is missing `{}`", param.name))),
    });
    PyTuple::new(args.py(), bound.collect::<PyResult<Vec<_>>>()?)
}

/// Python's `repr` of those is JSON, but for the names of a few numbers.
fn number_or_lists<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    let json = text.to_lowercase().replace("inf", "Infinity").replace("nan", "NaN");
    py.import("json")?.call_method1("loads", (json,))
}

/// Finds each parameter in the arguments as the source declares them. A member is an attribute, or an item of a dict.
fn members<'py>(signature: &Signature, declared: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
    let member = |Param { name, .. }: &Param| {
        let mut path = name.split('.');
        let root = path.next().and_then(|root| signature.declared.iter().position(|declared| declared.name == root));
        let found = path.try_fold(declared.get_item(root.unwrap_or(usize::MAX))?, |outer, member| {
            if outer.is_instance_of::<PyDict>() { outer.get_item(member) } else { outer.getattr(member) }
        });
        found.map_err(|cause| PyTypeError::new_err(format!("`{}` needs `{name}`: {cause}", signature.name)))
    };
    PyTuple::new(declared.py(), signature.params.iter().map(member).collect::<PyResult<Vec<_>>>()?)
}

fn to_python<'py>(py: Python<'py>, returns: &Returns, results: &Results) -> PyResult<Bound<'py, PyAny>> {
    let mut objects = results.iter().map(|(element, bytes)| value::decode(py, element, bytes));
    match returns {
        Returns::Nothing | Returns::One(_) => objects.next().unwrap_or_else(|| Ok(py.None().into_bound(py))),
        Returns::Tuple(_) => Ok(PyTuple::new(py, objects.collect::<PyResult<Vec<_>>>()?)?.into_any()),
        Returns::Struct(names, _) => {
            let members = names.iter().zip(objects.collect::<PyResult<Vec<_>>>()?).collect::<Vec<_>>();
            py.import("qdc._structs")?.getattr("struct_of")?.call1((members,))
        }
    }
}
