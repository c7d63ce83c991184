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
        idle.sort_by_key(|block| block.size);
    }
}

/// The blocks that one call holds.
pub(crate) struct Lease<'a> {
    pool: &'a Temporaries,
    held: Vec<Block>,
}

impl<'a> Lease<'a> {
    #[inline]
    pub(crate) fn new(pool: &'a Temporaries) -> Self {
        Self { pool, held: Vec::new() }
    }

    /// Gives back the blocks that none of `registers` points into, so that a loop which makes an array each time round
    /// needs only a few.
    pub(crate) fn release_unless_in(&mut self, registers: &[Slot]) {
        self.pool.give_back(self.held.extract_if(.., |Block { memory, size }| {
            let span = memory.address()..=memory.address() + *size as Slot;
            !registers.iter().any(|register| span.contains(register))
        }));
    }

    /// The address of `size` zeros.
    pub(crate) fn zeroed(&mut self, size: Slot) -> Result<Slot, Error> {
        let size = usize::try_from(size).unwrap_or(usize::MAX).min(isize::MAX as usize);
        let block =
            self.pool.take(size).map_err(|error| error.while_allocating(size, "an array that a routine makes"))?;
        Ok(self.held.push_mut(block).memory.address())
    }
}

impl Drop for Lease<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.held.is_empty() {
            self.pool.give_back(self.held.drain(..));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_used_again_only_once_no_register_points_into_it() {
        let pool = Temporaries::new(None);
        let mut lease = Lease::new(&pool);
        let first = lease.zeroed(64).unwrap();
        lease.release_unless_in(&[first + 8]);
        let second = lease.zeroed(64).unwrap();
        assert_ne!(second, first);
        lease.release_unless_in(&[second]);
        assert_eq!(lease.zeroed(32).unwrap(), first);
    }

    #[test]
    fn later_calls_get_the_same_block_as_zeros_and_growth_replaces_it() {
        let pool = Temporaries::new(None);
        let address = Lease::new(&pool).zeroed(4).unwrap();
        lock(&pool.idle)[0].memory.write(0, &[1; 4]).unwrap();
        assert_eq!(Lease::new(&pool).zeroed(4).unwrap(), address);
        let mut bytes = [1; 4];
        lock(&pool.idle)[0].memory.read(0, &mut bytes).unwrap();
        assert_eq!(bytes, [0; 4]);
        Lease::new(&pool).zeroed(8).unwrap();
        assert_eq!(lock(&pool.idle).len(), 1);
    }
}
