//! A piece of device memory.
//!
//! Invariant: every range that reaches the [`Device`](super::Device) from here is within the allocation and not empty.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Address, Gpu, lock};
use crate::Error;

/// Sizes are rounded up to this, so that arrays start where a subgroup's loads coalesce, and end with a whole word.
const GRANULE: u64 = 256;
/// About how much of a pattern is uploaded, before the device takes over the repeating.
const SEED_BYTES: usize = 64 << 10;

/// It may be dropped as soon as its last use is queued.
pub(crate) struct Allocation {
    gpu: Arc<Gpu>,
    range: Range<Address>,
    /// Whether other code has its address, and so may have queued work on it in streams that we do not know.
    is_shared: AtomicBool,
}

impl Gpu {
    /// The contents are unspecified.
    pub(crate) fn allocate(self: &Arc<Self>, size: usize) -> Result<Allocation, Error> {
        let range = lock(&self.pool).take((size as u64).max(1).next_multiple_of(GRANULE))?;
        Ok(Allocation { gpu: self.clone(), range, is_shared: AtomicBool::new(false) })
    }
}

impl Allocation {
    pub(crate) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    #[inline]
    pub(crate) fn address(&self) -> Address {
        self.range.start
    }

    /// Its address, for code that is not the loader's.
    pub(crate) fn share(&self) -> Address {
        self.is_shared.store(true, Relaxed);
        self.address()
    }

    pub(crate) fn read(&self, offset: usize, target: &mut [u8]) -> Result<(), Error> {
        self.locate(offset, target.len()).map_or(Ok(()), |from| self.gpu.device.download(from, target))
    }

    pub(crate) fn write(&self, offset: usize, source: &[u8]) -> Result<(), Error> {
        self.locate(offset, source.len()).map_or(Ok(()), |to| self.gpu.device.upload(to, source))
    }

    /// Clears the words that hold the first `size` bytes.
    pub(crate) fn zero(&self, size: usize) -> Result<(), Error> {
        let size = size.next_multiple_of(size_of::<u32>());
        self.locate(0, size).map_or(Ok(()), |at| self.gpu.device.zero(at, size as u64))
    }

    /// No API repeats a pattern as long as a vector, so the device doubles the part that is filled until all of it is.
    pub(crate) fn fill(&self, pattern: &[u8]) -> Result<(), Error> {
        let (device, start, size) = (&self.gpu.device, self.address(), self.size());
        if pattern.iter().all(|&byte| byte == 0) {
            return device.zero(start, size);
        }
        let mut seed = pattern.repeat(SEED_BYTES.min(size as usize).div_ceil(pattern.len()).next_multiple_of(4));
        seed.truncate(size as usize);
        self.write(0, &seed)?;
        let mut filled = seed.len() as u64;
        while filled < size {
            device.copy(start + filled, start, filled.min(size - filled))?;
            filled *= 2;
        }
        Ok(())
    }

    /// `source` is another allocation of the same size on the same device.
    pub(crate) fn copy_from(&self, source: &Self) -> Result<(), Error> {
        assert!(Arc::ptr_eq(&self.gpu, &source.gpu) && self.size() == source.size() && self.range != source.range);
        self.gpu.device.copy(self.address(), source.address(), self.size())
    }

    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The address of some bytes, if there are any.
    fn locate(&self, offset: usize, size: usize) -> Option<Address> {
        assert!((offset + size) as u64 <= self.size());
        (size > 0).then(|| self.address() + offset as u64)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if *self.is_shared.get_mut()
            && let Some(stream) = self.gpu.native_stream()
        {
            // A device that has failed goes on saying so, to a caller that can report it.
            let _ = stream.sync_all_streams();
        }
        lock(&self.gpu.pool).give_back(self.range.clone());
    }
}
