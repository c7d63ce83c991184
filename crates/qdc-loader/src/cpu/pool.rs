//! Shares parallel loops among threads: the loader's own, or those that the program lends it.
//!
//! Invariant: any one thread can finish all the work, so none ever waits for another to arrive.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use qdc_bundle::abi::Slot;
use smallvec::SmallVec;

use super::copies::{self, Copies};
use super::crew::Crew;
use super::function::Function;
use super::schedule::{Schedule, Share};
use crate::plan::Summed;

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
    /// For each thread. A lender may give two calls the same number, and then the lock turns one away.
    copies: Vec<Mutex<Copies>>,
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
        // SAFETY: by this function's contract.
        let Some(mut state) = (unsafe { self.take_or_run(jobs) }) else { return };
        let State { shares, crew, .. } = &mut *state;
        let (shares, threads) =
            (shares.chunks(self.threads), jobs.iter().map(|job| job.schedule.threads()).fold(1, usize::max));
        jobs.iter().zip(shares.clone()).for_each(|(job, shares)| job.schedule.deal(shares));
        self.call(crew, threads, &|thread| {
            for (job, shares) in jobs.iter().zip(shares.clone()).filter(|(job, _)| thread < job.schedule.threads()) {
                // SAFETY: the schedule hands out each unit once, which is what this function was promised is sound.
                job.schedule.work(shares, thread, |units| unsafe { job.function.run(job.args, units, false) });
            }
        });
    }

    /// Runs one job, whose arguments are `block`, with [copies] of `arrays`. Gives the time of that, and of merging.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`]. The job must only add to `arrays`, and reach them only through their own slots.
    pub(super) unsafe fn run_on_copies(&self, job: Job, block: &[Slot], arrays: &[Summed]) -> [Duration; 2] {
        let start = Instant::now();
        // SAFETY: by this function's contract.
        let Some(mut state) = (unsafe { self.take_or_run(&[job]) }) else { return [start.elapsed(), Duration::ZERO] };
        let (State { shares, crew, copies }, Job { function, schedule, .. }) = (&mut *state, job);
        copies.resize_with(self.threads, Mutex::default);
        schedule.deal(shares);
        self.call(crew, schedule.threads(), &|thread| {
            let Some(mut own) = copies[..schedule.threads()].get(thread).and_then(|it| it.try_lock().ok()) else {
                return;
            };
            let Some(args) = (if thread == 0 { Some(block.as_ptr()) } else { own.lend(block, arrays) }) else { return };
            schedule.work(shares, thread, |units| {
                own.note_use();
                // SAFETY: as in `run`. The lock keeps other threads from the arrays that `args` has.
                unsafe { function.run(args, units, true) };
            });
        });

        let adding = start.elapsed();
        let used: SmallVec<[_; 16]> = copies[1..].iter_mut().filter_map(|it| it.get_mut().ok()?.take_used()).collect();
        let (pieces, cost) = copies::pieces(arrays);
        let merging = Schedule::new(pieces, Some(cost * used.len() as u32), schedule.threads());
        merging.deal(shares);
        self.call(crew, merging.threads(), &|thread| {
            // SAFETY: the loop is over, and the schedule hands out each piece once.
            let merge = |pieces| used.iter().for_each(|block| unsafe { copies::merge(arrays, block, &pieces) });
            if thread < merging.threads() {
                merging.work(shares, thread, merge);
            }
        });
        [adding, start.elapsed() - adding]
    }

    /// If another launch has the pool, the cores are busy anyway, and this runs `jobs` by itself. Waiting could also
    /// take for ever, in a process that was forked during that launch.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    unsafe fn take_or_run(&self, jobs: &[Job]) -> Option<MutexGuard<'_, State>> {
        let Ok(mut state) = self.state.try_lock() else {
            // SAFETY: by this function's contract.
            jobs.iter().for_each(|job| unsafe { job.function.run(job.args, 0..job.schedule.units(), true) });
            return None;
        };
        state.shares.resize_with(MAX_JOBS * self.threads, Share::default);
        Some(state)
    }

    /// Calls `work(0)`, and lets up to so many `threads` help.
    fn call(&self, crew: &mut Option<Crew>, threads: usize, work: &(dyn Fn(usize) + Sync)) {
        match &self.lender {
            _ if threads == 1 => work(0),
            Some(Lender(run)) => {
                run(threads, work);
                work(0);
            }
            None => {
                crew.take_if(|crew| !crew.is_here());
                crew.get_or_insert_with(|| Crew::start(self.threads, self.calls.clone())).run(threads, work);
            }
        }
    }
}
