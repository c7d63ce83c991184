//! Scalars, vectors and matrices, between Python objects and native-endian bytes.
//!
//! Invariant: the only information that a conversion loses is the rounding of a number to a float type.

use half::f16;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt};
use qdc_loader::{Element, Scalar};
use smallvec::SmallVec;

use crate::error::Unsuitable;
use crate::ndarray;

pub(crate) type Bytes = SmallVec<[u8; 64]>;

pub(crate) fn shape_of(element: &Element) -> SmallVec<[usize; 2]> {
    element.shape.iter().map(|&extent| extent as usize).collect()
}

/// Appends a number, or nested sequences of numbers that have the element's shape.
pub(crate) fn encode(object: &Bound<PyAny>, element: &Element, bytes: &mut Bytes) -> Result<(), Unsuitable> {
    encode_axes(object, element, &element.shape, bytes)
}

fn encode_axes(object: &Bound<PyAny>, element: &Element, axes: &[u32], bytes: &mut Bytes) -> Result<(), Unsuitable> {
    let Some((&extent, inner)) = axes.split_first() else { return encode_scalar(object, element.scalar, bytes) };
    let wrong_shape = || Unsuitable::Type(format!("must be one {element}: numbers in the shape {:?}", element.shape));
    if object.len().ok() != Some(extent as usize) {
        return Err(wrong_shape());
    }
    (0..extent).try_for_each(|position| {
        let item = object.get_item(position).map_err(|_| wrong_shape())?;
        encode_axes(&item, element, inner, bytes)
    })
}

pub(crate) fn encode_scalar(object: &Bound<PyAny>, scalar: Scalar, bytes: &mut Bytes) -> Result<(), Unsuitable> {
    macro_rules! integer {
        ($type:ty) => {
            bytes.extend_from_slice(&integer::<$type>(object, scalar)?.to_ne_bytes())
        };
    }
    match scalar {
        Scalar::U1 => match integer(object, scalar)? {
            bit @ (0 | 1) => bytes.push(bit),
            _ => return Err(out_of_range(object, scalar)),
        },
        Scalar::I8 => integer!(i8),
        Scalar::I16 => integer!(i16),
        Scalar::I32 => integer!(i32),
        Scalar::I64 => integer!(i64),
        Scalar::U8 => integer!(u8),
        Scalar::U16 => integer!(u16),
        Scalar::U32 => integer!(u32),
        Scalar::U64 => integer!(u64),
        Scalar::F16 => bytes.extend_from_slice(&f16::from_f64(scalar.nearest(float(object, scalar)?)).to_ne_bytes()),
        Scalar::F32 => bytes.extend_from_slice(&(float(object, scalar)? as f32).to_ne_bytes()),
        Scalar::F64 => bytes.extend_from_slice(&float(object, scalar)?.to_ne_bytes()),
    }
    Ok(())
}

fn float(object: &Bound<PyAny>, scalar: Scalar) -> Result<f64, Unsuitable> {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        return Ok(float.value());
    }
    // NumPy would convert an array of one element, or drop an imaginary part, with only a warning.
    let is_array = object.cast::<PyUntypedArray>().is_ok_and(|array| array.ndim() > 0);
    match (is_array || is_numpy_complex(object), object.is_instance_of::<PyInt>()) {
        (false, true) => object.extract().map_err(|_| out_of_range(object, scalar)),
        (false, false) if let Ok(float) = object.extract() => Ok(float),
        _ => Err(Unsuitable::expected(format_args!("a real number ({scalar})"), object)),
    }
}

fn is_numpy_complex(object: &Bound<PyAny>) -> bool {
    static COMPLEX: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let complex = COMPLEX.import(object.py(), "numpy", "complexfloating");
    complex.and_then(|complex| object.get_type().is_subclass(complex)).unwrap_or(false)
}

/// Takes anything with `__index__`, and `numpy.bool`, which has none.
fn integer<T: TryFrom<i64> + TryFrom<u64> + From<bool>>(
    object: &Bound<PyAny>,
    scalar: Scalar,
) -> Result<T, Unsuitable> {
    let fitted = match object.extract::<i64>() {
        Ok(signed) => T::try_from(signed).ok(),
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
            object.extract::<u64>().ok().and_then(|unsigned| T::try_from(unsigned).ok())
        }
        Err(_) if let Ok(truth) = object.extract::<bool>() => Some(truth.into()),
        Err(_) => return Err(Unsuitable::expected(format_args!("an integer ({scalar})"), object)),
    };
    fitted.ok_or_else(|| out_of_range(object, scalar))
}

#[cold]
fn out_of_range(object: &Bound<PyAny>, scalar: Scalar) -> Unsuitable {
    // Python refuses to print an integer of thousands of digits.
    let number = object.str().map_or_else(|_| "a number".to_owned(), |text| text.to_string());
    Unsuitable::Range(format!("is {number}, which is out of range for {scalar}"))
}

/// A Python number for a scalar, or a NumPy array for a vector or matrix. `bytes` holds exactly one `element`.
pub(crate) fn decode<'py>(py: Python<'py>, element: &Element, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    if !element.shape.is_empty() {
        return ndarray::create(py, element.scalar, &shape_of(element), |target| {
            target.copy_from_slice(bytes);
            Ok(())
        });
    }
    macro_rules! number {
        ($type:ty) => {
            <$type>::from_ne_bytes(bytes.as_chunks().0[0]).into_bound_py_any(py)
        };
    }
    match element.scalar {
        Scalar::U1 => (bytes[0] != 0).into_bound_py_any(py),
        Scalar::I8 => number!(i8),
        Scalar::I16 => number!(i16),
        Scalar::I32 => number!(i32),
        Scalar::I64 => number!(i64),
        Scalar::U8 => number!(u8),
        Scalar::U16 => number!(u16),
        Scalar::U32 => number!(u32),
        Scalar::U64 => number!(u64),
        Scalar::F16 => f16::from_ne_bytes(bytes.as_chunks().0[0]).to_f64().into_bound_py_any(py),
        Scalar::F32 => number!(f32),
        Scalar::F64 => number!(f64),
    }
}
