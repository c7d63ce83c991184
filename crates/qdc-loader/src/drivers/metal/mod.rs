//! Metal, whose kernels find every array in one buffer: the heap.
//!
//! This module is all of the driver but its calls into the API, which are a [`Backend`]. Tests put one on Vulkan, and
//! so run the rest on machines that have no Metal.
//!
//! Invariant: an address is an offset in the heap, so it stays valid when the heap moves to a larger buffer.

#[cfg(target_vendor = "apple")]
mod apple;
#[cfg(not(target_vendor = "apple"))]
mod on_vulkan;

use std::sync::{Arc, Mutex};

use qdc_bundle::abi::{METAL_MAX_HEAP_BYTES, Slot};
use qdc_bundle::{Target, Task};
use range_alloc::RangeAllocator;

use crate::Error;
use crate::gpu::{Address, Code, Device, Kernel, LaunchLimits, lock};
use crate::value::as_bytes;
#[cfg(target_vendor = "apple")]
pub(super) use apple::find;
#[cfg(not(target_vendor = "apple"))]
pub(super) use on_vulkan::find;

/// A kernel that uses no array still needs a heap to be bound.
const FIRST_HEAP_BYTES: u64 = 4096;

/// One queue of a device. Its methods have the contracts of their namesakes in [`Device`].
trait Backend: Send + 'static {
    type Buffer: Send;
    type Library: Send + Sync;
    type Pipeline: Send + Sync;

    fn max_buffer_bytes(&self) -> u64;
    /// A grid that keeps the device busy.
    fn blocks(&self) -> u32;
    fn allocate(&mut self, size: u64) -> Result<Self::Buffer, Error>;
    fn upload(&mut self, to: (&Self::Buffer, u64), source: &[u8]) -> Result<(), Error>;
    fn download(&mut self, from: (&Self::Buffer, u64), target: &mut [u8]) -> Result<(), Error>;
    fn copy(&mut self, to: (&Self::Buffer, u64), from: (&Self::Buffer, u64), size: u64) -> Result<(), Error>;
    fn zero(&mut self, at: (&Self::Buffer, u64), size: u64) -> Result<(), Error>;
    fn library(&mut self, code: &[u8], is_compiled: bool) -> Result<Self::Library, Error>;
    fn pipeline(&mut self, library: &Self::Library, task: &Task) -> Result<Self::Pipeline, Error>;
    /// # Safety
    ///
    /// As for [`Kernel::launch`].
    unsafe fn dispatch(&mut self, dispatch: Dispatch<Self>) -> Result<(), Error>;
    fn submit(&mut self) -> Result<(), Error>;
    fn sync(&mut self) -> Result<(), Error>;
}

struct Dispatch<'a, B: Backend + ?Sized> {
    pipeline: &'a B::Pipeline,
    heap: &'a B::Buffer,
    /// The argument block, which is never empty.
    arguments: &'a [u8],
    blocks: u32,
    #[cfg_attr(not(target_vendor = "apple"), expect(dead_code, reason = "SPIR-V states it"))]
    threads: u32,
}

struct Metal<B: Backend> {
    heap: Mutex<Heap<B>>,
    blocks: u32,
}

struct Heap<B: Backend> {
    backend: B,
    buffer: B::Buffer,
    offsets: RangeAllocator<Address>,
}

fn open(mut backend: impl Backend) -> Result<Arc<dyn Device>, Error> {
    let (buffer, blocks) = (backend.allocate(FIRST_HEAP_BYTES)?, backend.blocks());
    let heap = Heap { backend, buffer, offsets: RangeAllocator::new(0..FIRST_HEAP_BYTES) };
    Ok(Arc::new(Metal { heap: Mutex::new(heap), blocks }))
}

impl<B: Backend> Heap<B> {
    /// Moves to a buffer with `size` bytes free at its end. If that fails, nothing has changed.
    fn grow(&mut self, size: u64) -> Result<(), Error> {
        let used = self.offsets.allocated_ranges().last().map_or(0, |range| range.end);
        let (needed, limit) = (used.saturating_add(size), self.backend.max_buffer_bytes().min(METAL_MAX_HEAP_BYTES));
        if needed > limit {
            let reason = format!("all arrays share one buffer, which may have {limit} bytes and has {used} in use");
            return Err(Error::OutOfMemory(reason));
        }
        // Doubling keeps the copying linear, but is not worth failing for.
        let doubled = (2 * self.offsets.initial_range().end).clamp(needed, limit);
        let mut allocate = |capacity| self.backend.allocate(capacity).map(|buffer| (buffer, capacity));
        let (buffer, capacity) = allocate(doubled).or_else(|_| allocate(needed))?;
        if used > 0 {
            self.backend.copy((&buffer, 0), (&self.buffer, 0), used)?;
        }
        self.backend.sync()?;
        self.buffer = buffer;
        self.offsets.grow_to(capacity);
        Ok(())
    }
}

impl<B: Backend> Metal<B> {
    fn with<T>(&self, work: impl FnOnce(&mut B, &B::Buffer) -> T) -> T {
        let Heap { backend, buffer, .. } = &mut *lock(&self.heap);
        work(backend, buffer)
    }
}

impl<B: Backend> Device for Metal<B> {
    fn allocate(&self, size: u64) -> Result<Address, Error> {
        let mut heap = lock(&self.heap);
        loop {
            match heap.offsets.allocate_range(size) {
                Ok(range) => return Ok(range.start),
                Err(_) => heap.grow(size)?,
            }
        }
    }

    fn free(&self, address: Address, size: u64) {
        lock(&self.heap).offsets.free_range(address..address + size);
    }

    fn upload(&self, to: Address, source: &[u8]) -> Result<(), Error> {
        self.with(|backend, heap| backend.upload((heap, to), source))
    }

    fn download(&self, from: Address, target: &mut [u8]) -> Result<(), Error> {
        self.with(|backend, heap| backend.download((heap, from), target))
    }

    fn copy(&self, to: Address, from: Address, size: u64) -> Result<(), Error> {
        self.with(|backend, heap| backend.copy((heap, to), (heap, from), size))
    }

    fn zero(&self, at: Address, size: u64) -> Result<(), Error> {
        self.with(|backend, heap| backend.zero((heap, at), size))
    }

    fn load(self: Arc<Self>, target: &Target, code: &[u8]) -> Result<Arc<dyn Code>, Error> {
        let library = self.with(|backend, _| backend.library(code, *target == Target::Metal { compiled: true }))?;
        Ok(Arc::new(Loaded { device: self, object: library }))
    }

    fn limits(&self) -> LaunchLimits {
        LaunchLimits { blocks: self.blocks, inline_slots: Some(usize::MAX), loops: false }
    }

    fn submit(&self) -> Result<(), Error> {
        self.with(|backend, _| backend.submit())
    }

    fn sync(&self) -> Result<(), Error> {
        self.with(|backend, _| backend.sync())
    }
}

/// A library or a pipeline, with its device.
struct Loaded<B: Backend, T> {
    object: T,
    device: Arc<Metal<B>>,
}

impl<B: Backend> Code for Loaded<B, B::Library> {
    fn kernel(self: Arc<Self>, task: &Task) -> Result<Box<dyn Kernel>, Error> {
        let pipeline = self.device.with(|backend, _| backend.pipeline(&self.object, task))?;
        Ok(Box::new(Loaded { object: pipeline, device: self.device.clone() }))
    }
}

impl<B: Backend> Kernel for Loaded<B, B::Pipeline> {
    unsafe fn launch(&self, blocks: u32, threads: u32, slots: &[Slot]) -> Result<(), Error> {
        let arguments = as_bytes(if slots.is_empty() { &[0] } else { slots });
        // SAFETY: the contract is the same.
        self.device.with(|backend, heap| unsafe {
            backend.dispatch(Dispatch { pipeline: &self.object, heap, arguments, blocks, threads })
        })
    }
}
