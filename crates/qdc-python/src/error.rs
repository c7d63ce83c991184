//! Which Python exception each fault becomes.

use std::fmt::Display;
use std::io;

use pyo3::exceptions::{
    PyAssertionError, PyException, PyMemoryError, PyOverflowError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use qdc_loader::Error;

pyo3::create_exception!(qdc, BundleError, PyException, "The bundle is damaged, or cannot run on this machine.");
pyo3::create_exception!(qdc, DeviceError, PyException, "A GPU's driver reported a failure.");
pyo3::create_exception!(qdc, GradientError, PyRuntimeError, "An entry has no gradient, or a tape cannot give one.");
pyo3::create_exception!(qdc, KernelError, PyAssertionError, "A check failed while a kernel or a routine ran.");

pub(crate) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Read { cause, .. } => io::Error::new(cause.kind(), message).into(),
        Error::InvalidOption(_) | Error::Access(_) => PyValueError::new_err(message),
        Error::ArgumentCount(_) | Error::Argument { .. } => PyTypeError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        Error::Device(_) => DeviceError::new_err(message),
        Error::Failed { .. } => KernelError::new_err(message),
        Error::Gradient(_) => GradientError::new_err(message),
        _ => BundleError::new_err(message),
    }
}

/// Why an object could not be converted: a sentence that lacks its subject, which only the caller knows.
pub(crate) enum Unsuitable {
    Type(String),
    Range(String),
    /// What could not be done to it, and the exception that its own library or NumPy gave.
    Raised(&'static str, PyErr),
}

impl From<PyErr> for Unsuitable {
    fn from(error: PyErr) -> Self {
        Self::Raised("borrowed", error)
    }
}

impl Unsuitable {
    #[cold]
    pub(crate) fn expected(what: impl Display, found: &Bound<PyAny>) -> Self {
        let found = found.get_type().name().map_or_else(|_| "?".to_owned(), |name| name.to_string());
        Self::Type(format!("must be {what}, but has type {found}"))
    }

    #[cold]
    pub(crate) fn dtype(dtype: impl Display) -> Self {
        Self::Type(format!("has dtype {dtype}, which no kernel takes"))
    }

    #[cold]
    pub(crate) fn about(self, subject: impl Display) -> PyErr {
        match self {
            Self::Type(problem) => PyTypeError::new_err(format!("{subject} {problem}")),
            Self::Range(problem) => PyOverflowError::new_err(format!("{subject} {problem}")),
            Self::Raised(action, cause) => Python::attach(|py| {
                if !cause.is_instance_of::<PyException>(py) || cause.is_instance_of::<PyMemoryError>(py) {
                    return cause;
                }
                let error = PyTypeError::new_err(format!("{subject} cannot be {action}: {}", cause.value(py)));
                error.set_cause(py, Some(cause));
                error
            }),
        }
    }
}

/// A copy in another process would need the module's code and every field, exported or not.
pub(crate) fn unpicklable(subject: impl Display, advice: &str) -> PyErr {
    PyTypeError::new_err(format!("{subject} belongs to this process, and cannot be pickled; {advice}"))
}
