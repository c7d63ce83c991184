//! CUDA and HIP, which differ only in how a device is described and made current.
//!
//! Invariant: all work is queued on one stream. The device is current during each call into the driver, on whichever
//! thread makes it, and afterwards the thread's own choice is current again.

mod api;
#[cfg(feature = "cuda")]
pub(super) mod cuda;
mod graph;
#[cfg(feature = "amdgpu")]
pub(super) mod hip;
mod native;

use std::ffi::{CString, c_int, c_uint, c_void};
use std::ptr;
use std::sync::Arc;

use qdc_bundle::abi::{MAX_PARAMETER_SLOTS, Slot};
use qdc_bundle::{Target, Task};

use crate::Error;
use crate::gpu::{Address, Class, Code, Command, Device, Graph, Kernel, LaunchLimits, NativeStream};
use api::{Api, Handle, Vendor, output, text};
use graph::{GraphApi, Loops};

/// Twice what a multiprocessor holds at once, which evens out blocks of unequal length.
const BLOCKS_PER_PROCESSOR: u32 = 32;

/// How a vendor makes one device current.
trait Context: Send + Sync + 'static {
    fn enter<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error>;

    /// What makes a loop in a graph, if the driver has that.
    fn loops(&self) -> Option<&Loops> {
        None
    }
}

/// What both APIs say of a device.
struct Description {
    api: Arc<Api>,
    device: c_int,
    name: String,
    class: Class,
    processors: u32,
}

/// A vendor's numbers for the attributes in a [`Description`].
struct Attributes {
    integrated: c_uint,
    processors: c_uint,
}

impl Description {
    fn all(api: Api, attributes: &Attributes) -> Result<Vec<Self>, Error> {
        let api = Arc::new(api);
        // SAFETY: the driver is initialised first, and the name's buffer is as long as it is said to be.
        unsafe {
            api.init(0)?;
            let describe = |index| {
                let device = output(|device| api.device_get(device, index))?;
                let mut name = [0; 256];
                api.device_name(name.as_mut_ptr(), name.len() as c_int, device)?;
                let mut it =
                    Self { api: api.clone(), device, name: text(&name), class: Class::Discrete, processors: 0 };
                it.processors = it.attribute(attributes.processors)?;
                if it.attribute(attributes.integrated)? != 0 {
                    it.class = Class::Integrated;
                }
                Ok(it)
            };
            (0..output(|count| api.device_count(count))?).map(describe).collect()
        }
    }

    fn attribute(&self, which: c_uint) -> Result<u32, Error> {
        // SAFETY: the device came from this driver.
        output(|value| unsafe { self.api.device_attribute(value, which, self.device) }).map(c_int::cast_unsigned)
    }

    /// `callers` is the caller's own stream, if there is one.
    fn open<C: Context>(&self, context: C, callers: Option<Handle>) -> Result<Arc<dyn Device>, Error> {
        // With no flags the stream is ordered with the default stream, which is where other libraries mostly work.
        // SAFETY: the device is current.
        let create = || context.enter(|| output(|stream| unsafe { self.api.stream_create(stream, 0) }));
        let handle = callers.map_or_else(create, Ok)?;
        let blocks = self.processors.max(1) * BLOCKS_PER_PROCESSOR;
        let graphs = GraphApi::find(self.api.library).ok();
        Ok(Arc::new(Stream { api: self.api.clone(), graphs, context, handle, is_ours: callers.is_none(), blocks }))
    }
}

struct Stream<C: Context> {
    api: Arc<Api>,
    graphs: Option<GraphApi>,
    context: C,
    handle: Handle,
    is_ours: bool,
    blocks: u32,
}

impl<C: Context> Stream<C> {
    fn call<T>(&self, work: impl FnOnce(&Api, Handle) -> Result<T, Error>) -> Result<T, Error> {
        self.context.enter(|| work(&self.api, self.handle))
    }
}

impl<C: Context> Device for Stream<C> {
    fn allocate(&self, size: u64) -> Result<Address, Error> {
        // SAFETY: any size may be asked for.
        self.call(|api, _| output(|address| unsafe { api.allocate(address, size as usize) }))
    }

    fn free(&self, address: Address, _: u64) {
        // SAFETY: by the trait's contract, the memory is ours and no longer in use.
        let _ = self.call(|api, _| unsafe { api.free(address) });
    }

    /// It has to wait, since the driver reads memory that the caller has pinned only when the copy's turn comes.
    fn upload(&self, to: Address, source: &[u8]) -> Result<(), Error> {
        // SAFETY: the range is ours, and `source` is borrowed until the copy is done.
        self.call(|api, it| unsafe { api.upload(to, source.as_ptr(), source.len(), it).and(api.stream_sync(it)) })
    }

    fn download(&self, from: Address, target: &mut [u8]) -> Result<(), Error> {
        let (to, size) = (target.as_mut_ptr(), target.len());
        // SAFETY: the range is ours, and `target` is borrowed until the copy is done.
        self.call(|api, stream| unsafe { api.download(to, from, size, stream).and(api.stream_sync(stream)) })
    }

    fn copy(&self, to: Address, from: Address, size: u64) -> Result<(), Error> {
        // SAFETY: the target is ours. So is the source, unless `Array::copy_from_device_address` was promised it.
        self.call(|api, stream| unsafe { api.copy(to, from, size as usize, stream) })
    }

    fn zero(&self, at: Address, size: u64) -> Result<(), Error> {
        // SAFETY: the range is ours.
        self.call(|api, stream| unsafe { api.set(at, 0, size as usize, stream) })
    }

    fn load(self: Arc<Self>, _: &Target, code: &[u8]) -> Result<Arc<dyn Code>, Error> {
        Ok(Module::load(self, code)?)
    }

    fn limits(&self) -> LaunchLimits {
        let loops = self.graphs.is_some() && self.context.loops().is_some();
        LaunchLimits { blocks: self.blocks, inline_slots: Some(MAX_PARAMETER_SLOTS), loops }
    }

    fn record(self: Arc<Self>, commands: &[Command]) -> Option<Result<Box<dyn Graph>, Error>> {
        self.graphs.is_some().then(|| graph::record(self, commands))
    }

    fn submit(&self) -> Result<(), Error> {
        Ok(())
    }

    fn sync(&self) -> Result<(), Error> {
        // SAFETY: the stream is alive.
        self.call(|api, stream| unsafe { api.stream_sync(stream) })
    }

    fn native_stream(self: Arc<Self>) -> Option<Arc<dyn NativeStream>> {
        Some(self)
    }
}

impl<C: Context> Drop for Stream<C> {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: nothing else refers to the stream.
            let _ = self.call(|api, stream| unsafe { api.stream_destroy(stream) });
        }
    }
}

struct Module<C: Context> {
    stream: Arc<Stream<C>>,
    handle: Handle,
    /// Neither API promises to have finished with it once the module is loaded.
    _image: Vec<u8>,
}

impl<C: Context> Module<C> {
    fn load(stream: Arc<Stream<C>>, code: &[u8]) -> Result<Arc<Self>, Error> {
        // PTX has to end with a NUL, and a code object may.
        let image = [code, &[0]].concat();
        // SAFETY: the bundle is trusted to hold what its target says.
        let handle = stream.call(|api, _| output(|module| unsafe { api.module_load(module, image.as_ptr()) }))?;
        Ok(Arc::new(Self { stream, handle, _image: image }))
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Function<C>, Error> {
        let name = CString::new(name).map_err(|fault| Error::InvalidPayload(fault.to_string()))?;
        // SAFETY: the module is loaded.
        let handle =
            self.stream.call(|api, _| output(|it| unsafe { api.module_function(it, self.handle, name.as_ptr()) }))?;
        Ok(Function { module: self, handle })
    }
}

impl<C: Context> Code for Module<C> {
    fn kernel(self: Arc<Self>, task: &Task) -> Result<Box<dyn Kernel>, Error> {
        Ok(Box::new(self.function(&task.symbol)?))
    }
}

impl<C: Context> Drop for Module<C> {
    fn drop(&mut self) {
        // SAFETY: each function keeps its module alive, and by the trait's contract none is running.
        let _ = self.stream.call(|api, _| unsafe { api.module_unload(self.handle) });
    }
}

struct Function<C: Context> {
    module: Arc<Module<C>>,
    handle: Handle,
}

impl<C: Context> Kernel for Function<C> {
    unsafe fn launch(&self, blocks: u32, threads: u32, slots: &[Slot]) -> Result<(), Error> {
        self.module.stream.call(|api, stream| {
            // SAFETY: by this function's contract.
            with_extra(api.library.vendor, slots, |extra| unsafe {
                api.launch(self.handle, blocks, 1, 1, threads, 1, 1, 0, stream, ptr::null_mut(), extra)
            })
        })
    }

    fn handle(&self) -> u64 {
        self.handle as u64
    }
}

/// The slots are already laid out as parameters, so they go as one buffer, which the driver copies.
fn with_extra<T>(vendor: Vendor, slots: &[Slot], call: impl FnOnce(*mut *mut c_void) -> T) -> T {
    let key = ptr::without_provenance_mut::<c_void>;
    let (buffer_key, size_key, end, mut size) = (key(1), key(2), key(vendor.pick(0, 3)), size_of_val(slots));
    let mut extra = [buffer_key, slots.as_ptr().cast_mut().cast(), size_key, (&raw mut size).cast(), end];
    call(if slots.is_empty() { ptr::null_mut() } else { extra.as_mut_ptr() })
}
