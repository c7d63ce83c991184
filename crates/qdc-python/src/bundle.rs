//! Loading a bundle from Python.

use std::collections::HashSet;
use std::path::PathBuf;
use std::ptr;
use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCFunction;
use qdc_loader::{Candidate, Coverage, Module, Options, VectorLevel};

use crate::array::{Array, Field};
use crate::device::{self, Device};
use crate::error::exception;
use crate::gil;
use crate::kernel::Kernel;
use crate::ndarray::scalar_of;
use crate::profile::Profile;

/// A loaded bundle, from which `qdc.Module` takes its attributes.
#[pyclass(module = "qdc._native", frozen)]
pub(crate) struct Bundle {
    module: Module,
    device: Arc<Device>,
}

#[pymethods]
impl Bundle {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "these are the options of `qdc.load`")]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        arch: &str,
        cpu_level: Option<&str>,
        threads: Option<i64>,
        device: Option<i64>,
        stream: Option<usize>,
        extents: Vec<(String, i64)>,
    ) -> PyResult<Self> {
        let mut options = Options::new().printer(gil::print);
        if arch != "auto" {
            options = options.arch(arch.parse().map_err(exception)?);
        }
        if arch != "cpu" {
            device::refuse_forked_gpu()?;
        }
        if let Some(device) = device {
            options = options.device(count("device", device)?);
        }
        if let Some(stream) = stream {
            // SAFETY: `qdc.load` tells its caller to keep the stream alive.
            options = unsafe { options.stream(ptr::with_exposed_provenance_mut(stream)) };
        }
        if let Some(name) = cpu_level {
            options = options.cpu_level(VectorLevel::from_name(name).ok_or_else(|| {
                let levels: Vec<_> = VectorLevel::ALL.iter().map(|level| level.name()).collect();
                PyValueError::new_err(format!("`cpu_level` must be one of {levels:?}, not {name:?}"))
            })?);
        }
        if let Some(threads) = threads {
            options = options.threads(count("threads", threads)?);
        }
        for (name, value) in extents {
            options = options.extent(&name, count(&name, value)?);
        }
        // SAFETY: `qdc.load` tells its caller to trust the bundle, as they would an extension module.
        let module = py.detach(|| unsafe { Module::load_with(path, &options) }).map_err(exception)?;
        Ok(Self { device: Arc::new(Device::of(&module, stream.is_some())), module })
    }

    /// Each kernel and exported field, with its name. What is derived from one is an attribute of it.
    fn exports<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let Self { module, device } = self;
        let siblings = module.entries().flat_map(|entry| [entry.grad().ok(), entry.resume()]).flatten();
        let siblings = siblings.map(|sibling| sibling.signature().name.clone());
        let fields: Vec<_> = module.fields().collect();
        let shadows = fields.iter().flat_map(|field| [field.grad(), field.dual()]).flatten();
        let derived: HashSet<_> = siblings.chain(shadows.map(|shadow| shadow.name().to_owned())).collect();

        let kernels = module.entries().filter(|it| !derived.contains(&it.signature().name));
        let kernels =
            kernels.map(|it| Ok((it.signature().name.clone(), Kernel::wrap(py, &it, module, device)?.into_any())));
        let fields = fields.iter().filter(|it| !derived.contains(it.name()));
        let fields = fields.map(|it| Ok((it.name().to_owned(), Field::wrap(py, it, module, device)?.into_any())));
        kernels.chain(fields).collect()
    }

    /// The arch, the device's name, the vector level and the number of threads.
    fn device(&self) -> (String, &str, Option<&'static str>, usize) {
        let module = &self.module;
        (module.arch().to_string(), module.device_name(), module.cpu_level().map(VectorLevel::name), module.threads())
    }

    fn extents(&self) -> Vec<(&str, usize)> {
        self.module.extents().collect()
    }

    fn zeros(&self, shape: Vec<i64>, dtype: &Bound<PyArrayDescr>, needs_grad: bool) -> PyResult<Array> {
        let scalar = scalar_of(dtype).ok_or_else(|| PyTypeError::new_err(format!("no kernel takes dtype {dtype}")))?;
        let shape = shape.into_iter().map(|extent| count("shape", extent)).collect::<PyResult<Vec<_>>>()?;
        if needs_grad && !scalar.is_float() {
            return Err(PyTypeError::new_err(format!("an array of {dtype} cannot have a `grad`: only floats do")));
        }
        self.device.prepare()?;
        let zeros = || {
            let array = self.module.array_of(scalar.into(), &shape).map_err(exception);
            array.map(|array| Array::new(array, self.device.clone()))
        };
        if needs_grad { Ok(zeros()?.with_gradient(Py::new(dtype.py(), zeros()?)?, &self.module)) } else { zeros() }
    }

    fn clear_gradients(&self) -> PyResult<()> {
        self.device.prepare()?;
        self.module.clear_gradients().map_err(exception)
    }

    fn start_profile(&self) {
        self.module.start_profile();
    }

    fn stop_profile(&self) -> Profile {
        Profile(self.module.stop_profile())
    }

    /// A function that saves the counts and gives their LCOV, if there are any. It keeps only those alive.
    fn coverage<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyCFunction>>> {
        let saver = |it: Coverage| PyCFunction::new_closure(py, None, None, move |_, _| it.save().map_err(exception));
        self.module.coverage().map(saver).transpose()
    }

    fn choices(&self) -> String {
        self.module.choices()
    }

    fn restore_choices(&self, choices: &str) -> PyResult<()> {
        self.module.restore_choices(choices).map_err(exception)
    }

    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        self.device.prepare()?;
        self.device.wait(py)?;
        py.detach(|| self.module.sync()).map_err(exception)
    }
}

/// A device's arch, index and name, and why it is passed over.
type Row = (String, Option<usize>, Option<String>, Option<String>);

#[pyfunction]
pub(crate) fn devices(bundle: Option<&[u8]>) -> PyResult<Vec<Row>> {
    device::refuse_forked_gpu()?;
    let row = |Candidate { arch, device, passed_over, .. }| {
        let (index, name) = device.unzip();
        (arch.to_string(), index, name, passed_over)
    };
    Ok(qdc_loader::devices(bundle, &Options::new()).map_err(exception)?.into_iter().map(row).collect())
}

fn count(name: &str, number: i64) -> PyResult<usize> {
    number.try_into().map_err(|_| PyValueError::new_err(format!("`{name}` cannot be negative, but has {number}")))
}
