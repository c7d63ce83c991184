//! The interpreter's lock, across a launch.

use pyo3::ffi;
use pyo3::prelude::*;

/// Lets other Python threads run until it is dropped. `Python::detach` needs to know before the launch whether that is
/// worthwhile, but a loop's length is known only part of the way through.
pub(crate) struct ReleasedGil(*mut ffi::PyThreadState);

impl ReleasedGil {
    /// # Safety
    ///
    /// The thread must hold the GIL, and must use Python and PyO3 only through [`print`] until the result is dropped.
    pub(crate) unsafe fn new() -> Self {
        // SAFETY: by this function's contract.
        Self(unsafe { ffi::PyEval_SaveThread() })
    }
}

impl Drop for ReleasedGil {
    fn drop(&mut self) {
        // SAFETY: this is the thread that saved the state, since the pointer makes the type `!Send`.
        unsafe { ffi::PyEval_RestoreThread(self.0) }
    }
}

/// Writes to `sys.stdout`, so that what a kernel prints keeps its place among what Python does.
pub(crate) fn print(text: &str) {
    // SAFETY: the interpreter is running, as this is inside a call from it. PyO3 cannot know of a `ReleasedGil`.
    let state = unsafe { ffi::PyGILState_Ensure() };
    Python::attach(|py| {
        let written = py.import("sys").and_then(|sys| match sys.getattr("stdout")? {
            none if none.is_none() => Ok(none),
            stdout => stdout.call_method1("write", (text,)),
        });
        written.map(drop).unwrap_or_else(|error| error.write_unraisable(py, None));
    });
    // SAFETY: it matches the call above.
    unsafe { ffi::PyGILState_Release(state) }
}
