//! Divides a parallel loop among threads.
//!
//! The loop's units are cut into equal blocks, and the blocks into one contiguous share for each thread. A thread takes
//! chunks from the front of its own share, then from the back of the others'. Shares depend only on the loop's size, so
//! a thread meets the same data at every launch and finds it in its cache.
//!
//! Invariant: every unit is handed out exactly once, however few of the threads turn up.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

/// The work, in instructions, that is worth another thread: a few microseconds, as waking one takes.
const WORK_PER_THREAD: u64 = 8192;
/// The work that makes the cost of taking a block and calling the task negligible.
const WORK_PER_BLOCK: u64 = 2048;
const MAX_BLOCKS_PER_SHARE: u64 = 256;
/// Code runs up to four units at a time, and is slower on a remainder.
const BLOCK_MULTIPLE: u64 = 8;
/// A chunk is this fraction of what is left of a share: few chunks in all, and small ones last, to end level.
const CHUNK_DIVISOR: u32 = 8;

/// Whether the loop is known to be over before another thread could help.
pub(super) fn is_brief(units: u64, cost: Option<u32>) -> bool {
    cost.is_some_and(|cost| work(units, cost) < 2 * WORK_PER_THREAD)
}

fn work(units: u64, cost: u32) -> u64 {
    units.saturating_mul(cost.max(1).into())
}

/// The blocks that are left of one thread's share: the first in the low half, and the end in the high half.
#[derive(Default)]
pub(super) struct Share(CachePadded<AtomicU64>);

#[derive(Clone, Copy)]
enum End {
    Front,
    Back,
}

impl Share {
    fn pack(blocks: Range<u32>) -> u64 {
        u64::from(blocks.end) << 32 | u64::from(blocks.start)
    }

    /// Relaxed ordering is enough: the pool orders a launch's start and end, and chunks do not depend on each other.
    fn take(&self, from: End) -> Option<Range<u32>> {
        let mut chunk = 0..0;
        let shrink = |packed: u64| {
            let (start, end) = (packed as u32, (packed >> 32) as u32);
            let size = (end - start).div_ceil(CHUNK_DIVISOR);
            let rest;
            (chunk, rest) = match from {
                End::Front => (start..start + size, start + size..end),
                End::Back => (end - size..end, start..end - size),
            };
            (size != 0).then(|| Self::pack(rest))
        };
        self.0.fetch_update(Relaxed, Relaxed, shrink).ok().map(|_| chunk)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    units: u64,
    units_per_block: u64,
    threads: usize,
}

impl Schedule {
    /// `units` is not zero. `cost` is the instructions in one unit, where that is known.
    pub(super) fn new(units: u64, cost: Option<u32>, max_threads: usize) -> Self {
        let worthwhile = cost.map_or(units, |cost| (work(units, cost) / WORK_PER_THREAD).clamp(1, units));
        let threads = worthwhile.min(max_threads as u64);
        let smallest = cost.map_or(1, |cost| WORK_PER_BLOCK.div_ceil(work(1, cost)));
        // Round blocks are given up only where they would leave a thread with fewer than two.
        let multiple = 1 << (units / (2 * threads)).clamp(1, BLOCK_MULTIPLE).ilog2();
        let units_per_block = units.div_ceil(threads * MAX_BLOCKS_PER_SHARE).max(smallest).next_multiple_of(multiple);
        Self { units, units_per_block, threads: threads as usize }
    }

    /// How many threads have a share.
    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn units(&self) -> u64 {
        self.units
    }

    pub(super) fn deal(&self, shares: &[Share]) {
        let blocks = self.units.div_ceil(self.units_per_block);
        // Rounding up favours the first thread, which starts first.
        let boundary = |thread: usize| (blocks * thread as u64).div_ceil(self.threads as u64) as u32;
        for (thread, share) in shares[..self.threads].iter().enumerate() {
            share.0.store(Share::pack(boundary(thread)..boundary(thread + 1)), Relaxed);
        }
    }

    /// Runs chunks of units until none is left. Shares only shrink, so one pass over them is enough.
    pub(super) fn work(&self, shares: &[Share], thread: usize, mut run: impl FnMut(Range<u64>)) {
        let unit = |block: u32| u64::from(block).saturating_mul(self.units_per_block).min(self.units);
        for owner in (thread..self.threads).chain(0..thread) {
            let from = if owner == thread { End::Front } else { End::Back };
            while let Some(blocks) = shares[owner].take(from) {
                run(unit(blocks.start)..unit(blocks.end));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chunks that `thread` runs if no other turns up.
    fn chunks(schedule: Schedule, thread: usize) -> Vec<Range<u64>> {
        let shares: Vec<_> = (0..schedule.threads).map(|_| Share::default()).collect();
        schedule.deal(&shares);
        let mut chunks = Vec::new();
        schedule.work(&shares, thread, |chunk| chunks.push(chunk));
        chunks
    }

    #[test]
    fn any_one_thread_covers_the_loop_exactly() {
        for units in (1..70).chain([1000, 4097, 1 << 33, u64::MAX]) {
            for cost in [None, Some(0), Some(7), Some(5000), Some(u32::MAX)] {
                for max_threads in [1, 2, 3, 16] {
                    let schedule = Schedule::new(units, cost, max_threads);
                    let mut chunks = chunks(schedule, schedule.threads - 1);
                    chunks.sort_by_key(|chunk| chunk.start);
                    let end = chunks.iter().try_fold(0, |at, c| (c.start == at && c.end > at).then_some(c.end));
                    assert_eq!(end, Some(units), "{schedule:?}");
                }
            }
        }
    }

    #[test]
    fn each_thread_starts_on_its_own_share() {
        let schedule = Schedule::new(4096, None, 4);
        let starts: Vec<_> = (0..4).map(|thread| chunks(schedule, thread)[0].start).collect();
        assert_eq!(starts, [0, 1024, 2048, 3072]);
    }

    #[test]
    fn chunks_are_round_unless_units_are_scarce() {
        assert!(chunks(Schedule::new(1001, None, 3), 1).iter().all(|chunk| chunk.start % 8 == 0));
        assert_eq!(chunks(Schedule::new(3, None, 8), 0), [0..1, 1..2, 2..3]);
    }

    #[test]
    fn cheap_loops_get_few_threads_and_long_chunks() {
        assert!(is_brief(100, Some(10)) && !is_brief(10_000, Some(10)) && !is_brief(2, None));
        let schedule = Schedule::new(4096, Some(8), 64);
        assert_eq!(schedule.threads(), 4);
        assert!(chunks(schedule, 0).iter().all(|chunk| chunk.end - chunk.start >= 256));
    }
}
