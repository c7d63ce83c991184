//! Whether a loop runs faster with [copies](super::copies) of the arrays that it adds to, or with atomics.
//!
//! The compiler only guesses how many updates there are. A loop that makes few may spend most of its time merging, so
//! once that is seen, atomics get a trial, and the faster way stays for a while.

use std::sync::Mutex;
use std::time::Duration;

use crate::plan::Summed;

/// An atomic takes longer than merging this many scalars does, even from memory.
const MERGES_PER_UPDATE: u64 = 4;
/// For all the threads of one launch.
const MAX_BYTES: u64 = 256 << 20;
/// How many launches a verdict holds for, as the data may change.
const TERM: u32 = 64;

/// Whether copies of `arrays` for so many `threads` look cheaper than the atomics that they save.
pub(super) fn is_likely(arrays: &[Summed], iterations: u64, threads: usize) -> bool {
    let total = |of: fn(&Summed) -> u64| arrays.iter().map(of).fold(0, u64::saturating_add);
    let for_others = |amount: u64| amount.saturating_mul(threads as u64 - 1);
    let updates = total(|array| array.updates.into()).saturating_mul(iterations);
    for_others(total(Summed::bytes)) <= MAX_BYTES
        && for_others(total(Summed::scalars)) <= updates.saturating_mul(MERGES_PER_UPDATE)
}

/// What the launches of one task have shown.
pub(super) struct Record(Mutex<Verdict>);

#[derive(Clone, Copy)]
enum Verdict {
    /// They are not questioned for so many launches.
    Copies { left: u32 },
    /// For so many launches, or until one takes longer than it did with copies.
    Atomics { left: u32, to_beat: Duration },
}

impl Default for Record {
    fn default() -> Self {
        Self(Mutex::new(Verdict::Copies { left: 0 }))
    }
}

impl Record {
    /// Calls one of two ways to launch. One gives the time of its loop and of its merge, and the other its whole time.
    pub(super) fn launch(&self, with_copies: impl FnOnce() -> [Duration; 2], with_atomics: impl FnOnce() -> Duration) {
        // If another thread is launching it too, or was when the process forked, the times would mean nothing.
        let Ok(mut verdict) = self.0.try_lock() else {
            with_atomics();
            return;
        };
        *verdict = match *verdict {
            Verdict::Copies { left } => match with_copies() {
                [adding, merging] if left == 0 && merging > adding => {
                    Verdict::Atomics { left: TERM, to_beat: adding + merging }
                }
                _ => Verdict::Copies { left: left.saturating_sub(1) },
            },
            Verdict::Atomics { left, to_beat } => match with_atomics() {
                time if time > to_beat => Verdict::Copies { left: TERM },
                _ if left == 1 => Verdict::Copies { left: 0 },
                _ => Verdict::Atomics { left: left - 1, to_beat },
            },
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of a hundred launches take copies, if the ways take so many milliseconds.
    fn copied(record: &Record, with_copies: [u64; 2], with_atomics: u64) -> u32 {
        let mut count = 0;
        for _ in 0..100 {
            let with_copies = || {
                count += 1;
                with_copies.map(Duration::from_millis)
            };
            record.launch(with_copies, || Duration::from_millis(with_atomics));
        }
        count
    }

    #[test]
    fn atomics_are_tried_only_if_merging_takes_most_of_the_time() {
        assert_eq!(copied(&Record::default(), [5, 4], 1), 100);
    }

    #[test]
    fn the_faster_way_runs_nearly_always_as_the_data_changes() {
        let record = Record::default();
        assert_eq!(copied(&record, [1, 9], 2), 2);
        assert_eq!(copied(&record, [3, 9], 30), 98);
        assert!(copied(&record, [1, 9], 2) < TERM);
    }
}
