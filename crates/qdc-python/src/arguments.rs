//! From the arguments as Python passes them to an object for each of a signature's parameters.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use qdc_loader::{Param, Signature};

/// Puts positional and keyword arguments in the order of the parameters.
pub(crate) fn bind<'py>(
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

/// Finds `param` in the arguments as the source declares them. A member is an attribute, or an item of a dict.
pub(crate) fn member<'py>(
    signature: &Signature,
    Param { name, .. }: &Param,
    declared: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut path = name.split('.');
    let root = path.next().and_then(|root| signature.declared.iter().position(|declared| declared.name == root));
    let found = path.try_fold(declared.get_item(root.unwrap_or(usize::MAX))?, |outer, member| {
        if outer.is_instance_of::<PyDict>() { outer.get_item(member) } else { outer.getattr(member) }
    });
    found.map_err(|cause| PyTypeError::new_err(format!("`{}` needs `{name}`: {cause}", signature.name)))
}
