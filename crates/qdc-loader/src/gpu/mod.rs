//! All that is the same on every GPU: memory, host arrays, and running a bundle's entries.
//!
//! Invariant: nothing here knows an API. A driver supplies only the traits of [`interface`].

mod allocation;
mod batch;
mod call;
mod coverage;
mod host_arrays;
mod interface;
mod pool;
mod program;
mod recording;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::{Arch, Error};
pub(crate) use allocation::Allocation;
pub(crate) use batch::Batch;
pub(crate) use coverage::Coverage;
pub(crate) use interface::*;
use pool::Pool;
pub(crate) use program::Program;

/// An open device.
pub(crate) struct Gpu {
    identity: Identity,
    name: String,
    device: Arc<dyn Device>,
    pool: Mutex<Pool>,
}

#[derive(PartialEq)]
struct Identity {
    arch: Arch,
    index: usize,
    handles: Handles,
}

impl Gpu {
    /// Modules that ask for the same device and stream get the same one, and so can share arrays.
    pub(crate) fn open(arch: Arch, index: usize, adapter: &dyn Adapter, handles: Handles) -> Result<Arc<Self>, Error> {
        static OPEN: Mutex<Vec<Weak<Gpu>>> = Mutex::new(Vec::new());
        let (mut open, identity) = (lock(&OPEN), Identity { arch, index, handles });
        open.retain(|gpu| gpu.strong_count() > 0);
        if let Some(gpu) = open.iter().filter_map(Weak::upgrade).find(|gpu| gpu.identity == identity) {
            return Ok(gpu);
        }
        let device = adapter.open(handles)?;
        let pool = Mutex::new(Pool::new(device.clone()));
        let gpu = Arc::new(Self { identity, name: adapter.name().to_owned(), device, pool });
        open.push(Arc::downgrade(&gpu));
        Ok(gpu)
    }

    pub(crate) fn arch(&self) -> Arch {
        self.identity.arch
    }

    pub(crate) fn index(&self) -> usize {
        self.identity.index
    }

    pub(crate) fn native_stream(&self) -> Option<Arc<dyn NativeStream>> {
        self.device.clone().native_stream()
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn device(&self) -> &dyn Device {
        &*self.device
    }
}

/// A panic elsewhere is no reason to refuse to free memory.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
