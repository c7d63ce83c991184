//! An array as NumPy's or torch's: a view or a copy.
//!
//! Invariant: `copy=False` gives a view or an error, `True` a copy, and `None` a view if there can be one.

use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Array;
use crate::ndarray;

pub(super) fn to_numpy<'py>(
    object: &Bound<'py, Array>,
    dtype: Option<&Bound<'py, PyAny>>,
    copy: Option<bool>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, array) = (object.py(), object.get());
    let (own, shape) = (array.dtype(py), array.full_shape());
    let cast = dtype.map(|dtype| PyArrayDescr::new(py, dtype)).transpose()?.filter(|dtype| !dtype.is_equiv_to(&own));
    let refuse = |problem: String| Err(PyValueError::new_err(format!("{} {problem}", array.subject())));
    match (copy, array.array.host_address(), cast) {
        (None | Some(false), Ok(address), None) => {
            let address = address.expose_provenance();
            py.import("qdc._interop")?.call_method1("numpy_view", (object, address, shape))
        }
        (Some(false), Ok(_), Some(cast)) => refuse(format!("has dtype {own}, so only a copy can have {cast}")),
        (Some(false), Err(_), _) => refuse(format!("is on {}, so NumPy can only have a copy", array.device.location)),
        (_, _, cast) => {
            let copy = ndarray::create(py, array.array.element().scalar, &shape, |target| array.read(py, 0, target))?;
            if let Some(cast) = cast { copy.call_method1("astype", (cast,)) } else { Ok(copy) }
        }
    }
}

pub(super) fn to_torch<'py>(
    object: &Bound<'py, Array>,
    device: Option<&Bound<'py, PyAny>>,
    copy: Option<bool>,
) -> PyResult<Bound<'py, PyAny>> {
    let (array, interop) = (object.get(), object.py().import("qdc._interop")?);
    match array.shared_address() {
        Err(reason) if copy == Some(false) => Err(PyValueError::new_err(reason)),
        address => interop.call_method1("to_torch", (object, array.subject(), address.is_ok(), device, copy)),
    }
}
