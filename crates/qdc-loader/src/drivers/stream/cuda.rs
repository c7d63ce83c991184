//! NVIDIA's GPUs, through the CUDA driver API.
//!
//! Invariant: the primary context is retained and released, and never reset, since the whole process shares it.

use std::ffi::c_int;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use qdc_bundle::Target;

use super::api::{Api, Handle, Library, Vendor, functions, output};
use super::graph::Loops;
use super::{Attributes, Context, Description};
use crate::Error;
use crate::drivers::Adapters;
use crate::gpu::{Adapter, BlockLimits, Class, Device, Handles};

const ATTRIBUTES: Attributes = Attributes {
    integrated: Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED as _,
    processors: Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as _,
};

/// Major and minor.
type Version = (u32, u32);
/// The first release whose graphs have conditional nodes.
const LOOPS_SINCE: Version = (12, 4);

functions!(ContextApi {
    retain_primary(context: &mut Handle, device: c_int) = "cuDevicePrimaryCtxRetain";
    release_primary(device: c_int) = "cuDevicePrimaryCtxRelease_v2";
    push(context: Handle) = "cuCtxPushCurrent_v2";
    pop(context: &mut Handle) = "cuCtxPopCurrent_v2";
    current_device(device: &mut c_int) = "cuCtxGetDevice";
});

pub(in crate::drivers) fn find() -> Result<Adapters, Error> {
    // SAFETY: the driver is trusted as any library is. `culib` panics if it is absent.
    let handle = unsafe { sys::is_culib_present().then(|| sys::culib()) };
    let handle = handle.ok_or_else(|| Error::Unsupported("no NVIDIA driver is installed".to_owned()))?;
    let api = Api::find(Library { vendor: Vendor::Cuda, handle })?;
    // SAFETY: it may be asked at any time.
    let version = output(|version| unsafe { api.version(version) })?.cast_unsigned();
    let adapter = |description: Description| {
        let major = description.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as _)?;
        let minor = description.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as _)?;
        let driver = (version / 1000, version % 1000 / 10);
        Ok(Box::new(Cuda { description, capability: (major, minor), driver }) as _)
    };
    Description::all(api, &ATTRIBUTES)?.into_iter().map(adapter).collect()
}

struct Cuda {
    description: Description,
    capability: Version,
    driver: Version,
}

impl Adapter for Cuda {
    fn name(&self) -> &str {
        &self.description.name
    }

    fn class(&self) -> Class {
        self.description.class
    }

    fn fit(&self, target: &Target) -> Result<u32, String> {
        let &Target::Cuda { sm, ptx } = target else { return Err("is not PTX".to_owned()) };
        let at_least = |what, needed: Version, holder, had: Version| match needed <= had {
            true => Ok(sm),
            false => Err(format!("needs {what} {}.{}, and the {holder} has {}.{}", needed.0, needed.1, had.0, had.1)),
        };
        at_least("compute capability", (sm / 10, sm % 10), "device", self.capability)?;
        at_least("CUDA", oldest_driver(ptx), "driver", self.driver)
    }

    fn block_limits(&self) -> BlockLimits {
        BlockLimits::with_subgroups_of(32)
    }

    fn open(&self, handles: Handles) -> Result<Arc<dyn Device>, Error> {
        let (api, device) = (ContextApi::find(self.description.api.library)?, self.description.device);
        // SAFETY: the device came from this driver.
        let retain = || output(|context| unsafe { api.retain_primary(context, device) });
        let handle = handles.context.map_or_else(retain, Ok)?;
        let loops = Loops::find(api.library, handle).filter(|_| self.driver >= LOOPS_SINCE);
        let context = CudaContext { api, loops, handle, primary_of: handles.context.is_none().then_some(device) };
        // SAFETY: a context is current.
        let owner = context.enter(|| output(|device| unsafe { context.api.current_device(device) }))?;
        if owner != device {
            return Err(Error::InvalidOption(format!("`context` is for device {owner}, so `device` must be that too")));
        }
        self.description.open(context, handles.stream)
    }
}

/// The first release of CUDA that reads a version of PTX, or 11.0, which is the first with all that the loader calls.
fn oldest_driver(ptx: u32) -> Version {
    match (ptx / 10, ptx % 10) {
        (..=6, _) => (11, 0),
        // CUDA 12.6 brought no new version.
        (8, minor @ 6..) => (12, minor + 1),
        (major, minor) => (major + 4, minor),
    }
}

struct CudaContext {
    api: ContextApi,
    loops: Option<Loops>,
    handle: Handle,
    /// The device to release it to, unless it is the caller's own.
    primary_of: Option<c_int>,
}

impl Context for CudaContext {
    fn enter<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        // SAFETY: the context is alive.
        unsafe { self.api.push(self.handle)? };
        let outcome = work();
        // SAFETY: it is on top of this thread's stack.
        let popped = unsafe { self.api.pop(&mut 0) };
        outcome.and_then(|value| popped.map(|()| value))
    }

    fn loops(&self) -> Option<&Loops> {
        self.loops.as_ref()
    }
}

impl Drop for CudaContext {
    fn drop(&mut self) {
        // SAFETY: this balances the retain, and all that was made in the context has been destroyed.
        let _ = self.primary_of.map(|device| unsafe { self.api.release_primary(device) });
    }
}
