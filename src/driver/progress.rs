//! What one build has done and how long that took, for another thread to show.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Target;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Cache,
    FrontEnd,
    /// Those that all targets share.
    Passes,
    Linking,
}

/// Of tasks, each counted once for each target.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub compiled: usize,
    pub reused: usize,
    pub time: Duration,
}

/// Times are summed over the threads.
#[derive(Clone, Default)]
pub struct Account {
    pub expected: usize,
    pub phases: BTreeMap<Phase, Duration>,
    pub targets: BTreeMap<Target, Tally>,
    /// For all targets together.
    pub kernels: BTreeMap<String, Duration>,
}

impl Account {
    pub fn total(&self) -> Tally {
        self.targets.values().fold(Tally::default(), |sum, each| Tally {
            compiled: sum.compiled + each.compiled,
            reused: sum.reused + each.reused,
            time: sum.time + each.time,
        })
    }
}

#[derive(Default)]
pub struct Progress(Mutex<Account>);

impl Progress {
    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn expect(&self, tasks: usize) {
        self.account().expected += tasks;
    }

    pub(super) fn reuse(&self, target: Target) {
        self.account().targets.entry(target).or_default().reused += 1;
    }

    pub(super) fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let (result, time) = timed(work);
        *self.account().phases.entry(phase).or_default() += time;
        result
    }

    pub(super) fn compile<T>(&self, target: Target, kernel: &str, work: impl FnOnce() -> T) -> T {
        let (result, time) = timed(work);
        let mut account = self.account();
        *account.kernels.entry(kernel.into()).or_default() += time;
        let tally = account.targets.entry(target).or_default();
        (tally.compiled, tally.time) = (tally.compiled + 1, tally.time + time);
        result
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}
