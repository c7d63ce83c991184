//! A module's device, as its kernels and arrays share it with other libraries and with child processes.
//!
//! Invariant: a borrowed tensor is given back only once the device has finished with it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, process};

use pyo3::prelude::*;
use qdc_loader::{Event, Module, Stream};

use crate::dlpack::{Location, Tensor};
use crate::error::{DeviceError, exception};

/// The process that first opened a GPU, or 0.
static GPU_PROCESS: AtomicU32 = AtomicU32::new(0);

pub(crate) struct Device {
    pub(crate) location: Location,
    stream: Option<Stream>,
    /// Whether the program chose the stream, and so orders its other work with it.
    is_stream_shared: bool,
    /// Oldest first. Giving a tensor back can run any Python code, so that never happens under the lock.
    borrowed: Mutex<VecDeque<(Event, Vec<Tensor>)>>,
}

/// A driver's threads do not survive a fork, so to use it in the child may hang.
pub(crate) fn refuse_forked_gpu() -> PyResult<()> {
    if [0, process::id()].contains(&GPU_PROCESS.load(Relaxed)) {
        return Ok(());
    }
    Err(DeviceError::new_err(
        "this process was forked from one that had opened a GPU, so it cannot use one; \
         start workers with the method \"spawn\" or \"forkserver\"",
    ))
}

impl Device {
    pub(crate) fn of(module: &Module, is_stream_shared: bool) -> Self {
        let location = Location::of(module.arch(), module.device_index());
        if location != Location::HOST {
            GPU_PROCESS.store(process::id(), Relaxed);
        }
        Self { location, stream: module.stream(), is_stream_shared, borrowed: Mutex::default() }
    }

    /// What to tell a DLPack producer, so that its queued work comes before ours.
    pub(crate) fn stream_number(&self) -> Option<usize> {
        self.stream.as_ref().map(|stream| self.location.stream_number(stream.handle().addr()))
    }

    /// To be called before each use of the device.
    #[inline]
    pub(crate) fn prepare(&self) -> PyResult<()> {
        if self.location != Location::HOST {
            refuse_forked_gpu()?;
            self.give_back_finished();
        }
        Ok(())
    }

    /// Waits for the stream, if there is one.
    pub(crate) fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let Some(stream) = &self.stream else { return Ok(()) };
        refuse_forked_gpu()?;
        let _finished = mem::take(&mut *self.borrowed());
        py.detach(|| stream.sync()).map_err(exception)
    }

    /// Takes the tensors of the work that was just queued.
    ///
    /// DLPack cannot make their library wait for our stream. So unless that is the library's own, we do the waiting.
    pub(crate) fn give_back(&self, py: Python<'_>, tensors: Vec<Tensor>) -> PyResult<()> {
        if !tensors.iter().any(|tensor| tensor.is_on_gpu) {
            return Ok(());
        }
        match self.stream.as_ref().filter(|_| self.is_stream_shared).map(Stream::record) {
            Some(Ok(event)) => self.borrowed().push_back((event, tensors)),
            _ => self.wait(py)?,
        }
        Ok(())
    }

    fn give_back_finished(&self) {
        let mut borrowed = self.borrowed();
        let count = borrowed.iter().take_while(|(event, _)| event.is_reached()).count();
        let _finished: Vec<_> = borrowed.drain(..count).collect();
        drop(borrowed);
    }

    fn borrowed(&self) -> MutexGuard<'_, VecDeque<(Event, Vec<Tensor>)>> {
        self.borrowed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.as_ref().filter(|_| !self.borrowed().is_empty()) {
            // Nobody is left to be told that a kernel failed.
            let _ = stream.sync();
        }
    }
}
