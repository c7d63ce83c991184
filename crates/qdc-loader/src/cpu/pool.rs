//! Shares parallel loops among threads: the loader's own, or those that the program lends it.
//!
//! Invariant: any one thread can finish all the work, so none ever waits for another to arrive.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use qdc_bundle::abi::Slot;

use super::crew::Crew;
use super::function::Function;
use super::schedule::{Schedule, Share};

pub(crate) const MAX_THREADS: usize = 4096;
/// How many independent loops may run with no barrier between them.
pub(super) const MAX_JOBS: usize = 4;

type Run = dyn Fn(usize, &(dyn Fn(usize) + Sync)) + Send + Sync + RefUnwindSafe;

/// What [`Options::pool`](crate::Options::pool) is given.
#[derive(Clone)]
pub(crate) struct Lender(pub(crate) Arc<Run>);

impl fmt::Debug for Lender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lender")
    }
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) function: Function,
    pub(super) args: *const Slot,
    pub(super) schedule: Schedule,
}

// SAFETY: `Pool::run` requires that the pointer may be used from any thread.
unsafe impl Sync for Job {}

pub(super) struct Pool {
    threads: usize,
    lender: Option<Lender>,
    /// How many calls are under way that have used it.
    calls: Arc<AtomicUsize>,
    /// Made by the first launch that needs it, and locked for the length of each.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each job, one for each thread.
    shares: Vec<Share>,
    crew: Option<Crew>,
}

/// Keeps the workers awake between the launches of one call.
pub(super) struct Engagement<'a>(&'a AtomicUsize);

impl Drop for Engagement<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Pool {
    /// `threads` counts the caller.
    pub(super) fn new(threads: usize, lender: Option<Lender>) -> Self {
        Self { threads, lender, calls: Arc::default(), state: Mutex::default() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn engage(&self) -> Engagement<'_> {
        self.calls.fetch_add(1, Relaxed);
        Engagement(&self.calls)
    }

    /// Runs every unit of up to [`MAX_JOBS`] jobs.
    ///
    /// # Safety
    ///
    /// It must be sound to run the jobs on disjoint ranges of their units, all at once and from several threads.
    pub(super) unsafe fn run(&self, jobs: &[Job]) {
        // If another launch has the pool, the cores are busy anyway. Waiting for it could also take for ever, in a
        // process that was forked during that launch.
        let Ok(mut state) = self.state.try_lock() else {
            // SAFETY: by this function's contract.
            return jobs.iter().for_each(|job| unsafe { job.function.run(job.args, 0, job.schedule.units()) });
        };
        let State { shares, crew } = &mut *state;
        shares.resize_with(MAX_JOBS * self.threads, Share::default);
        let (shares, threads) =
            (shares.chunks(self.threads), jobs.iter().map(|job| job.schedule.threads()).fold(1, usize::max));
        jobs.iter().zip(shares.clone()).for_each(|(job, shares)| job.schedule.deal(shares));
        let work = |thread: usize| {
            for (job, shares) in jobs.iter().zip(shares.clone()).filter(|(job, _)| thread < job.schedule.threads()) {
                // SAFETY: the schedule hands out each unit once, which is what this function was promised is sound.
                job.schedule
                    .work(shares, thread, |units| unsafe { job.function.run(job.args, units.start, units.end) });
            }
        };
        match &self.lender {
            Some(Lender(run)) => {
                run(threads, &work);
                work(0);
            }
            None => {
                crew.take_if(|crew| !crew.is_here());
                crew.get_or_insert_with(|| Crew::start(self.threads, self.calls.clone())).run(threads, &work);
            }
        }
    }
}
