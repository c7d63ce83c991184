//! The bytes of an array or a field, on the host or on a GPU.
//!
//! Invariant: the loader only copies in and out, and holds no reference to the memory afterwards. Its accesses to host
//! memory take a lock. Kernels take none: keeping them apart from the host is part of
//! [`Entry::call`](crate::Entry::call)'s contract.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use memmap2::{MmapMut, MmapRaw};
use qdc_bundle::abi::Slot;

use crate::Error;
use crate::arg::Place;
use crate::gpu::{Allocation, Gpu, lock};

const CACHE_LINE: usize = 64;
const LINES_PER_PAGE: usize = 64;
/// A copy between devices passes through the host in pieces of this size.
const RELAY_BYTES: usize = 1 << 20;

pub(crate) enum Memory {
    Host(Pages),
    Gpu(Allocation),
}

/// A host address as kernels take it.
#[inline]
pub(crate) fn address_of(pointer: *mut u8) -> Slot {
    pointer.expose_provenance() as Slot
}

impl Memory {
    pub(crate) fn zeroed(size: usize, gpu: Option<&Arc<Gpu>>) -> Result<Self, Error> {
        let Some(gpu) = gpu else { return Pages::zeroed(size).map(Self::Host) };
        let allocation = gpu.allocate(size)?;
        allocation.fill(&[0])?;
        Ok(Self::Gpu(allocation))
    }

    #[inline]
    pub(crate) fn address(&self) -> Slot {
        match self {
            Self::Host(pages) => address_of(pages.start()),
            Self::Gpu(allocation) => allocation.address(),
        }
    }

    pub(crate) fn place(&self) -> Place {
        match self {
            Self::Host(_) => Place::Host,
            Self::Gpu(allocation) => Place::Gpu(allocation.gpu()),
        }
    }

    pub(crate) fn read(&self, offset: usize, target: &mut [u8]) -> Result<(), Error> {
        match self {
            Self::Host(pages) => pages.access(|bytes| target.copy_from_slice(&bytes[offset..][..target.len()])),
            Self::Gpu(allocation) => allocation.read(offset, target),
        }
    }

    pub(crate) fn write(&self, offset: usize, source: &[u8]) -> Result<(), Error> {
        match self {
            Self::Host(pages) => pages.access(|bytes| bytes[offset..][..source.len()].copy_from_slice(source)),
            Self::Gpu(allocation) => allocation.write(offset, source),
        }
    }

    pub(crate) fn fill(&self, pattern: &[u8]) -> Result<(), Error> {
        match self {
            Self::Host(pages) => pages.access(|bytes| repeat(pattern, bytes)),
            Self::Gpu(allocation) => allocation.fill(pattern),
        }
    }

    /// Clears the first `size` bytes, and perhaps the rest of their last word.
    pub(crate) fn zero(&self, size: usize) -> Result<(), Error> {
        match self {
            Self::Host(pages) => pages.access(|bytes| bytes[..size].fill(0)),
            Self::Gpu(allocation) => allocation.zero(size),
        }
    }

    /// `source` is other memory, and both have `size` bytes.
    pub(crate) fn copy_from(&self, source: &Self, size: usize) -> Result<(), Error> {
        if let (Self::Gpu(to), Self::Gpu(from)) = (self, source)
            && self.place() == source.place()
        {
            return to.copy_from(from);
        }
        let mut relay = vec![0; size.min(RELAY_BYTES)];
        (0..size).step_by(RELAY_BYTES).try_for_each(|offset| {
            let piece = &mut relay[..RELAY_BYTES.min(size - offset)];
            source.read(offset, piece)?;
            self.write(offset, piece)
        })
    }
}

/// Host memory that is zeroed as it is first touched, and aligned to a cache line.
pub(crate) struct Pages {
    mapping: MmapRaw,
    span: Range<usize>,
    host_access: Mutex<()>,
}

impl Pages {
    fn zeroed(size: usize) -> Result<Self, Error> {
        // Loops walk several arrays in step. If each began a page, they would all compete for one cache set.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let start = MADE.fetch_add(9, Ordering::Relaxed) % LINES_PER_PAGE * CACHE_LINE;
        let mapping = MmapMut::map_anon(start + size).map_err(|cause| Error::OutOfMemory(cause.to_string()))?;
        #[cfg(target_os = "linux")]
        if size >= 4 << 20 {
            // Only a hint: without it the array works, with more TLB misses.
            let _ = mapping.advise(memmap2::Advice::HugePage);
        }
        Ok(Self { mapping: mapping.into(), span: start..start + size, host_access: Mutex::new(()) })
    }

    #[inline]
    fn start(&self) -> *mut u8 {
        self.mapping.as_mut_ptr().wrapping_add(self.span.start)
    }

    /// It cannot fail, as an access to a GPU can.
    fn access(&self, access: impl FnOnce(&mut [u8])) -> Result<(), Error> {
        let _alone = lock(&self.host_access);
        // SAFETY: the span lies within the mapping. The lock keeps other host accesses away, and whoever calls a kernel
        // promises to keep that away.
        access(unsafe { slice::from_raw_parts_mut(self.start(), self.span.len()) });
        Ok(())
    }
}

/// Copies a run of patterns at a time, since one copy for each would cost far more than the stores.
fn repeat(pattern: &[u8], target: &mut [u8]) {
    let run = pattern.repeat(target.len().min(4096).div_ceil(pattern.len()).max(1));
    for chunk in target.chunks_mut(run.len()) {
        chunk.copy_from_slice(&run[..chunk.len()]);
    }
}
