//! The loader's profile as a Python object.

use pyo3::prelude::*;
use qdc_loader::TaskTime;

/// What `Module.stop_profile` has measured. It prints as a table.
#[pyclass(module = "qdc", frozen)]
pub(crate) struct Profile(pub(crate) qdc_loader::Profile);

#[pymethods]
impl Profile {
    /// A `TaskTime` for each task that has run, from the one that took longest.
    fn tasks<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let class = py.import("qdc._module")?.getattr("TaskTime")?;
        let row = |task: &TaskTime| class.call1((&task.symbol, &task.source, task.launches, task.time.as_secs_f64()));
        self.0.tasks().into_iter().map(row).collect()
    }

    /// The launches as JSON, for Perfetto or `chrome://tracing`.
    fn chrome_trace(&self) -> String {
        self.0.chrome_trace()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
