//! A module's CUDA or HIP stream, for code that shares memory with its kernels.

use std::ffi::c_void;
use std::sync::Arc;
use std::{fmt, ptr};

use crate::Error;
use crate::gpu::{Marker, NativeStream};

/// The stream that a [`Module`](crate::Module) queues its work on. Unless it is the caller's, this keeps it alive.
#[derive(Clone)]
pub struct Stream(pub(crate) Arc<dyn NativeStream>);

/// A point in a [`Stream`]. Memory that was lent to the launches before it can be freed once it has been reached.
pub struct Event(Box<dyn Marker>);

impl Stream {
    /// Its `CUstream` or `hipStream_t`.
    pub fn handle(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0.handle())
    }

    /// Marks the end of what has been queued so far.
    pub fn record(&self) -> Result<Event, Error> {
        self.0.clone().mark().map(Event)
    }

    /// Waits for all that has been queued, and reports a launch that failed.
    pub fn sync(&self) -> Result<(), Error> {
        self.0.sync()
    }
}

impl Event {
    /// Whether all that was queued before it has finished without a failure. It does not wait.
    pub fn is_reached(&self) -> bool {
        self.0.is_reached()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.handle()).finish()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
