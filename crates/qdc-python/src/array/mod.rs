//! Arrays on a device, and fields, as Python objects.
//!
//! Invariant: an access is a copy unless a view is asked for, and every index is checked. Other threads run during an
//! access, which may wait for the device.

mod copy_in;
mod copy_out;

use std::sync::Arc;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use qdc_loader::Module;

use crate::device::Device;
use crate::dlpack::Request;
use crate::error::{Unsuitable, exception, unpicklable};
use crate::ndarray;
use crate::value::{self, Bytes};

/// An array that stays on a module's device, where kernels use it with no copy.
#[pyclass(module = "qdc", frozen, generic, mapping, subclass)]
pub(crate) struct Array {
    pub(crate) array: qdc_loader::Array,
    pub(crate) device: Arc<Device>,
    field_name: Option<String>,
    /// The indices of its first element.
    first: Vec<i32>,
    /// The array that holds its gradient, or `None`.
    #[pyo3(get)]
    grad: Option<Py<Array>>,
    /// The field that holds its tangent, or `None`.
    #[pyo3(get)]
    dual: Option<Py<Array>>,
    /// The one that made it, if it has a gradient and so may be the loss of a tape.
    pub(crate) module: Option<Module>,
}

/// An array that a module's kernels use by name. It starts as zeros.
#[pyclass(module = "qdc", frozen, extends = Array)]
pub(crate) struct Field;

impl Field {
    pub(crate) fn wrap<'py>(
        py: Python<'py>,
        field: &qdc_loader::Field,
        module: &Module,
        device: &Arc<Device>,
    ) -> PyResult<Bound<'py, Array>> {
        let wrap = |shadow| Self::wrap(py, shadow, module, device).map(Bound::unbind);
        let array = Array {
            field_name: Some(field.name().to_owned()),
            first: field.offset().to_vec(),
            dual: field.dual().ok().map(wrap).transpose()?,
            ..Array::new((**field).clone(), device.clone())
        };
        let array = match field.grad() {
            Ok(gradient) => array.with_gradient(wrap(gradient)?, module),
            Err(_) => array,
        };
        Bound::new(py, PyClassInitializer::from(array).add_subclass(Self)).map(Bound::into_super)
    }
}

#[pymethods]
#[allow(clippy::wrong_self_convention, reason = "the names are Quadrants's")]
impl Array {
    /// Its extents, without those of a vector or matrix element.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.array.shape())
    }

    /// `()`, `(n,)` for vectors, or `(rows, columns)` for matrices.
    #[getter]
    fn element_shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.array.element().shape)
    }

    /// The NumPy dtype of its scalars.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, numpy::PyArrayDescr> {
        ndarray::dtype_of(py, self.array.element().scalar)
    }

    /// Say whether it has a `grad`.
    fn has_grad(&self) -> bool {
        self.grad.is_some()
    }

    /// Say whether it has a `dual`.
    fn has_dual(&self) -> bool {
        self.dual.is_some()
    }

    /// Return a NumPy array of shape `shape + element_shape`.
    ///
    /// With `copy=False` it is a view of this array's memory, and with `copy=None` it is if it can be.
    #[pyo3(signature = (dtype = None, *, copy = Some(true)), text_signature = "($self, dtype=None, *, copy=True)")]
    fn to_numpy<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        copy_out::to_numpy(this, dtype, copy)
    }

    /// Return a torch tensor of shape `shape + element_shape`. `copy` is as for `to_numpy`.
    ///
    /// Without a `device`, a copy is on the CPU and a view is on this array's device.
    #[pyo3(signature = (device = None, *, copy = Some(true)), text_signature = "($self, device=None, *, copy=True)")]
    fn to_torch<'py>(
        this: &Bound<'py, Self>,
        device: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        copy_out::to_torch(this, device, copy)
    }

    /// Return a DLPack capsule that is a view of this array's memory.
    #[pyo3(signature = (versioned = false))]
    fn to_dlpack<'py>(&self, py: Python<'py>, versioned: bool) -> PyResult<Bound<'py, PyCapsule>> {
        Request { versioned, ..Request::default() }.serve(py, self)
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        copy_out::to_numpy(this, dtype, copy)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i128>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let versioned = max_version.is_some_and(|(major, _)| major >= 1);
        Request { stream, versioned, location: dl_device.map(Into::into), copy }.serve(py, self)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (self.device.location.kind, self.device.location.index)
    }

    /// Copy in an array or a tensor of shape `shape + element_shape`, which is cast to this one's dtype.
    fn from_numpy(&self, arr: &Bound<PyAny>) -> PyResult<()> {
        self.copy_in(arr)
    }

    /// The same as `from_numpy`.
    fn from_torch(&self, arr: &Bound<PyAny>) -> PyResult<()> {
        self.copy_in(arr)
    }

    /// Copy in another `qdc.Array` of the same type and shape, from any device.
    fn copy_from(&self, py: Python<'_>, source: &Self) -> PyResult<()> {
        self.device.prepare()?;
        source.device.prepare()?;
        py.detach(|| self.array.copy_from(&source.array)).map_err(exception)
    }

    /// Set every element to `value`. A number sets every scalar of a vector or matrix element.
    fn fill(&self, value: &Bound<PyAny>) -> PyResult<()> {
        let (element, mut pattern) = (self.array.element(), Bytes::new());
        let encoded = match value.len() {
            Ok(_) => value::encode(value, element, &mut pattern),
            Err(_) => value::encode_scalar(value, element.scalar, &mut pattern),
        };
        encoded.map_err(|problem| self.refuse(problem))?;
        self.device.prepare()?;
        value.py().detach(|| self.array.fill_bytes(&pattern)).map_err(exception)
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let mut bytes = Bytes::from_elem(0, self.element_size());
        self.read(key.py(), self.offset(key)?, &mut bytes)?;
        let item = value::decode(key.py(), self.array.element(), &bytes)?;
        if !self.array.element().shape.is_empty() {
            // It is a copy, so `field[i][0] = 1` has to fail rather than be lost.
            item.call_method1("setflags", (false,))?;
        }
        Ok(item)
    }

    fn __setitem__(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyResult<()> {
        let mut bytes = Bytes::new();
        value::encode(value, self.array.element(), &mut bytes).map_err(|problem| self.refuse(problem))?;
        self.write(key.py(), self.offset(key)?, &bytes)
    }

    fn __reduce__(&self) -> PyResult<()> {
        Err(unpicklable(self.subject(), "send its `to_numpy()`"))
    }

    fn __repr__(&self) -> String {
        let title = self.field_name.as_ref().map_or_else(|| "Array".to_owned(), |name| format!("Field {name}"));
        format!("<qdc.{title}: {} of shape {:?}>", self.array.element(), self.array.shape())
    }
}

impl Array {
    pub(crate) fn new(array: qdc_loader::Array, device: Arc<Device>) -> Self {
        Self {
            first: vec![0; array.shape().len()],
            array,
            device,
            field_name: None,
            grad: None,
            dual: None,
            module: None,
        }
    }

    pub(crate) fn with_gradient(self, gradient: Py<Self>, module: &Module) -> Self {
        Self { grad: Some(gradient), module: Some(module.clone()), ..self }
    }

    pub(crate) fn read(&self, py: Python<'_>, offset: usize, target: &mut [u8]) -> PyResult<()> {
        self.device.prepare()?;
        py.detach(|| self.array.read_bytes(offset, target)).map_err(exception)
    }

    fn write(&self, py: Python<'_>, offset: usize, source: &[u8]) -> PyResult<()> {
        self.device.prepare()?;
        py.detach(|| self.array.write_bytes(offset, source)).map_err(exception)
    }

    /// Its address for another library on the same device, or why there is none.
    pub(crate) fn shared_address(&self) -> Result<usize, String> {
        let on_host = self.array.host_address().map(|address| address.expose_provenance());
        on_host
            .or_else(|_| self.array.device_address().map(|address| address as usize))
            .map_err(|_| format!("{} is on {}, whose memory can only be copied", self.subject(), self.device.location))
    }

    pub(crate) fn subject(&self) -> String {
        self.field_name.as_ref().map_or_else(|| "the array".to_owned(), |name| format!("field `{name}`"))
    }

    pub(crate) fn full_shape(&self) -> Vec<usize> {
        [self.array.shape(), &value::shape_of(self.array.element())].concat()
    }

    fn element_size(&self) -> usize {
        self.array.element().width() * self.array.element().scalar.bytes()
    }

    /// The byte offset of the element at `key`: `None`, an integer, or a sequence of integers.
    fn offset(&self, key: &Bound<PyAny>) -> PyResult<usize> {
        let indices = match key.try_iter() {
            Ok(items) => items.map(|item| item?.extract()).take(self.array.shape().len() + 1).collect(),
            Err(_) if key.is_none() => Ok(Vec::new()),
            Err(_) => key.extract().map(|index: i64| vec![index]),
        };
        let shape = self.array.shape();
        let position = indices.ok().filter(|indices| indices.len() == shape.len()).and_then(|indices| {
            let mut axes = indices.into_iter().zip(&self.first).zip(shape);
            axes.try_fold(0, |outer, ((index, &first), &extent)| {
                let index = usize::try_from(index.checked_sub(first.into())?).ok()?;
                (index < extent).then(|| outer * extent + index)
            })
        });
        position.map(|position| position * self.element_size()).ok_or_else(|| {
            PyIndexError::new_err(format!("{} of shape {shape:?} has no element {key:?}", self.subject()))
        })
    }

    fn refuse(&self, problem: Unsuitable) -> PyErr {
        problem.about(format_args!("a value for {}", self.subject()))
    }
}
