//! A stream beside those of other libraries, and the events that tell how far it has got.

use std::ffi::c_uint;
use std::sync::Arc;

use super::api::{Handle, output};
use super::{Context, Stream};
use crate::Error;
use crate::gpu::{Marker, NativeStream};

/// The same in both APIs. An event that keeps no time is cheaper to record.
const DISABLE_TIMING: c_uint = 2;

struct Event<C: Context> {
    stream: Arc<Stream<C>>,
    handle: Handle,
}

impl<C: Context> NativeStream for Stream<C> {
    fn handle(&self) -> Handle {
        self.handle
    }

    fn sync_all_streams(&self) -> Result<(), Error> {
        // SAFETY: the device is current.
        self.call(|api, _| unsafe { api.device_sync() })
    }

    fn mark(self: Arc<Self>) -> Result<Box<dyn Marker>, Error> {
        // SAFETY: the device is current.
        let handle = self.call(|api, _| output(|event| unsafe { api.event_create(event, DISABLE_TIMING) }))?;
        let event = Event { stream: self, handle };
        // SAFETY: the event and the stream are of one device.
        event.stream.call(|api, stream| unsafe { api.event_record(handle, stream) })?;
        Ok(Box::new(event))
    }
}

impl<C: Context> Marker for Event<C> {
    fn is_reached(&self) -> bool {
        // SAFETY: the event is alive.
        self.stream.call(|api, _| unsafe { api.event_query(self.handle) }).is_ok()
    }
}

impl<C: Context> Drop for Event<C> {
    fn drop(&mut self) {
        // SAFETY: both APIs allow this before the event is reached.
        let _ = self.stream.call(|api, _| unsafe { api.event_destroy(self.handle) });
    }
}
