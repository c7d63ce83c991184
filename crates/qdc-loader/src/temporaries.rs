//! The memory of the arrays that routines make, which is kept from call to call.
//!
//! Invariant: the pool has no more blocks than calls have had in use at once. A device is one queue, so a block can be
//! used again while its last launch is still pending.

use std::sync::{Arc, Mutex};

use qdc_bundle::abi::Slot;

use crate::Error;
use crate::gpu::{Gpu, lock};
use crate::memory::Memory;

pub(crate) struct Temporaries {
    gpu: Option<Arc<Gpu>>,
    /// Smallest first.
    idle: Mutex<Vec<Block>>,
}

struct Block {
    memory: Memory,
    size: usize,
}

impl Temporaries {
    pub(crate) fn new(gpu: Option<&Arc<Gpu>>) -> Self {
        Self { gpu: gpu.cloned(), idle: Mutex::default() }
    }

    fn take(&self, size: usize) -> Result<Block, Error> {
        let mut idle = lock(&self.idle);
        let fitting = idle.partition_point(|block| block.size < size);
        if fitting == idle.len() {
            // The new block takes the place of one that is too small.
            idle.pop();
            return Memory::zeroed(size, self.gpu.as_ref()).map(|memory| Block { memory, size });
        }
        let block = idle.remove(fitting);
        drop(idle);
        block.memory.zero(size).map(|()| block)
    }

    fn give_back(&self, blocks: impl Iterator<Item = Block>) {
        let mut idle = lock(&self.idle);
        idle.extend(blocks);
        idle.sort_unstable_by_key(|block| block.size);
    }
}

/// The blocks that one call holds.
#[derive(Default)]
pub(crate) struct Lease(Vec<Block>);

impl Block {
    fn is_in(&self, registers: &[Slot]) -> bool {
        let span = self.memory.address()..=self.memory.address() + self.size as Slot;
        registers.iter().any(|register| span.contains(register))
    }
}

impl Lease {
    /// Whether it has a block that none of `registers` points into.
    pub(crate) fn holds_more_than(&self, registers: &[Slot]) -> bool {
        !self.0.iter().all(|block| block.is_in(registers))
    }

    /// Gives back those blocks, so that a loop which makes an array each time round needs only a few.
    pub(crate) fn release_unless_in(&mut self, pool: &Temporaries, registers: &[Slot]) {
        pool.give_back(self.0.extract_if(.., |block| !block.is_in(registers)));
    }

    /// The address of `size` zeros.
    pub(crate) fn zeroed(&mut self, pool: &Temporaries, size: Slot) -> Result<Slot, Error> {
        let size = usize::try_from(size).unwrap_or(usize::MAX).min(isize::MAX as usize);
        let block = pool.take(size).map_err(|error| error.while_allocating(size, "an array that a routine makes"))?;
        Ok(self.0.push_mut(block).memory.address())
    }

    #[inline]
    pub(crate) fn end(&mut self, pool: &Temporaries) {
        if !self.0.is_empty() {
            pool.give_back(self.0.drain(..));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_used_again_only_once_no_register_points_into_it() {
        let (pool, mut lease) = (Temporaries::new(None), Lease::default());
        let first = lease.zeroed(&pool, 64).unwrap();
        lease.release_unless_in(&pool, &[first + 8]);
        let second = lease.zeroed(&pool, 64).unwrap();
        assert_ne!(second, first);
        lease.release_unless_in(&pool, &[second]);
        assert_eq!(lease.zeroed(&pool, 32).unwrap(), first);
    }

    #[test]
    fn later_calls_get_the_same_block_as_zeros_and_growth_replaces_it() {
        let (pool, mut lease) = (Temporaries::new(None), Lease::default());
        let mut call = |size| lease.zeroed(&pool, size).inspect(|_| lease.end(&pool)).unwrap();
        let address = call(4);
        lock(&pool.idle)[0].memory.write(0, &[1; 4]).unwrap();
        assert_eq!(call(4), address);
        let mut bytes = [1; 4];
        lock(&pool.idle)[0].memory.read(0, &mut bytes).unwrap();
        assert_eq!(bytes, [0; 4]);
        call(8);
        assert_eq!(lock(&pool.idle).len(), 1);
    }
}
