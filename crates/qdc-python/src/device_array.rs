//! Arrays on a device, and fields, as Python objects.
//!
//! Invariant: every access is a copy, and every index is checked. Other threads run while a read waits for the device.

use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::{self, Dense};
use crate::error::{Unsuitable, exception};
use crate::value::{self, Bytes};

/// An array that stays on a module's device, where kernels use it with no copy.
#[pyclass(module = "qdc", frozen, mapping, subclass)]
pub(crate) struct Array {
    pub(crate) array: qdc_loader::Array,
    field_name: Option<String>,
    /// The indices of its first element.
    first: Vec<i32>,
}

/// An array that a module's kernels use by name. It starts as zeros.
#[pyclass(module = "qdc", frozen, extends = Array)]
pub(crate) struct Field;

impl Field {
    pub(crate) fn wrap<'py>(py: Python<'py>, field: &qdc_loader::Field) -> PyResult<Bound<'py, Self>> {
        let array = Array {
            array: (**field).clone(),
            field_name: Some(field.name().to_owned()),
            first: field.offset().to_vec(),
        };
        Bound::new(py, PyClassInitializer::from(array).add_subclass(Self))
    }
}

impl From<qdc_loader::Array> for Array {
    fn from(array: qdc_loader::Array) -> Self {
        Self { first: vec![0; array.shape().len()], array, field_name: None }
    }
}

#[pymethods]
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
        array::dtype_of(py, self.array.element().scalar)
    }

    /// Return a copy, of shape `shape + element_shape`.
    #[pyo3(signature = (dtype = None))]
    fn to_numpy<'py>(&self, py: Python<'py>, dtype: Option<&Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        let read = |target: &mut [u8]| self.read(py, 0, target);
        let copy = array::create(py, self.array.element().scalar, &self.full_shape(), read)?;
        match dtype {
            Some(dtype) => copy.call_method1("astype", (dtype,)),
            None => Ok(copy),
        }
    }

    /// Copy in an array of shape `shape + element_shape`, which is cast to this one's dtype.
    #[allow(clippy::wrong_self_convention, reason = "the name is Quadrants's")]
    fn from_numpy(&self, array: &Bound<PyAny>) -> PyResult<()> {
        let array = array::convert(array, self.array.element().scalar)?;
        let dense = Dense::of(&array).map_err(|problem| self.refuse(problem))?;
        let (expected, found) = (self.full_shape(), dense.shape);
        if expected != found {
            return Err(PyValueError::new_err(format!("{} needs shape {expected:?}, not {found:?}", self.subject())));
        }
        self.array.write_bytes(0, dense.bytes()).map_err(exception)
    }

    /// Copy in another `qdc.Array` of the same type and shape, from any device.
    fn copy_from(&self, py: Python<'_>, source: &Self) -> PyResult<()> {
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
        self.array.fill_bytes(&pattern).map_err(exception)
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
        self.array.write_bytes(self.offset(key)?, &bytes).map_err(exception)
    }

    fn __repr__(&self) -> String {
        let title = self.field_name.as_ref().map_or_else(|| "Array".to_owned(), |name| format!("Field {name}"));
        format!("<qdc.{title}: {} of shape {:?}>", self.array.element(), self.array.shape())
    }
}

impl Array {
    fn read(&self, py: Python<'_>, offset: usize, target: &mut [u8]) -> PyResult<()> {
        py.detach(|| self.array.read_bytes(offset, target)).map_err(exception)
    }

    fn subject(&self) -> String {
        self.field_name.as_ref().map_or_else(|| "the array".to_owned(), |name| format!("field `{name}`"))
    }

    fn full_shape(&self) -> Vec<usize> {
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
