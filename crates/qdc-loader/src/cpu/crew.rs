//! The loader's own threads, which help a caller with its work.
//!
//! Help is optional. The caller opens a gate and starts on the work at once; a worker that arrives while the gate is
//! open joins in. When no work is left the caller shuts the gate, and waits only for those who are inside. So a worker
//! that is asleep, descheduled or missing delays nobody.
//!
//! Invariant: a worker reads the job only while it is inside the gate, and the job is written, and a launch returns,
//! only while the gate is shut with nobody inside.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};
use std::{hint, mem};

use crossbeam_utils::CachePadded;

use super::fork::Process;

/// Kernels keep their local arrays on the stack, once for each lane.
const STACK_BYTES: usize = 16 << 20;
/// Long enough to bridge the gap between one call and the next, even from Python.
const SPIN: Duration = Duration::from_micros(50);
/// While a call is under way, long enough that waking again would cost little beside the wait.
const LINGER: Duration = Duration::from_millis(1);
/// Each thread wakes this many others, so that the caller does not make a system call for every worker.
const FAN_OUT: usize = 4;

#[derive(Clone, Copy)]
struct Job {
    threads: usize,
    /// It takes the number of a thread.
    work: *const (dyn Fn(usize) + Sync),
}

/// The gate's state, in one word so that a worker can check it and enter in one step.
#[derive(Clone, Copy)]
struct Gate(u64);

impl Gate {
    const INSIDE: u64 = 0xffff;
    /// Threads numbered below this may enter. It is zero when the gate is shut.
    const ADMITS: u64 = 0xffff << 16;

    /// Open for the next job. If the count of jobs wraps, a worker may sit one out, which is harmless.
    fn reopened(self, threads: usize) -> Self {
        Self(u64::from(self.job().wrapping_add(1)) << 32 | (threads as u64) << 16)
    }

    fn job(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn admits(self, thread: usize) -> bool {
        (thread as u64) < (self.0 & Self::ADMITS) >> 16
    }

    fn inside(self) -> u64 {
        self.0 & Self::INSIDE
    }
}

/// What the caller, which is thread 0, shares with the workers.
struct Shared {
    gate: CachePadded<AtomicU64>,
    job: UnsafeCell<Option<Job>>,
    /// How many calls are under way that have had help.
    calls: Arc<AtomicUsize>,
    /// Thread `n` is at `n - 1`.
    workers: OnceLock<Box<[Thread]>>,
    /// Whether the caller has gone to sleep until the last worker leaves. It waits on `emptied` and is never parked,
    /// because its thread is the host program's, and parking could swallow a wake-up that was meant for that.
    caller_sleeps: Mutex<bool>,
    emptied: Condvar,
    dismissed: AtomicBool,
}

// SAFETY: the gate guards `job`, as the module's invariant says, and what that points to is `Sync`, as the other members
// are.
unsafe impl Sync for Shared {}
// SAFETY: as above.
unsafe impl Send for Shared {}

pub(super) struct Crew {
    shared: Arc<Shared>,
    handles: Vec<JoinHandle<()>>,
    process: Process,
}

impl Crew {
    /// If the system refuses a thread, the others take over its share.
    #[cold]
    pub(super) fn start(threads: usize, calls: Arc<AtomicUsize>) -> Self {
        let process = Process::current();
        let shared = Arc::new(Shared {
            gate: CachePadded::default(),
            job: UnsafeCell::new(None),
            calls,
            workers: OnceLock::new(),
            caller_sleeps: Mutex::new(false),
            emptied: Condvar::new(),
            dismissed: AtomicBool::new(false),
        });
        let spawn = |thread| {
            let shared = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("qdc-{thread}")).stack_size(STACK_BYTES);
            builder.spawn(move || shared.serve(thread)).ok()
        };
        let handles: Vec<_> = (1..threads).map_while(spawn).collect();
        shared.workers.get_or_init(|| handles.iter().map(|handle| handle.thread().clone()).collect());
        Self { shared, handles, process }
    }

    /// Whether its threads are in this process, and not in one that it was forked from.
    pub(super) fn is_here(&self) -> bool {
        self.process.is_current()
    }

    /// Calls `work(0)`, while each worker that turns up in time calls it with its own number below `threads`.
    pub(super) fn run(&mut self, threads: usize, work: &(dyn Fn(usize) + Sync)) {
        let shared = &*self.shared;
        // SAFETY: only the lifetime changes. By the module's invariant, no worker uses it once this has returned.
        let work = unsafe { mem::transmute::<*const (dyn Fn(usize) + Sync + '_), *const (dyn Fn(usize) + Sync)>(work) };
        let job = Job { threads, work };
        // SAFETY: the last launch left the gate shut with nobody inside, and `&mut self` excludes other callers.
        unsafe { *shared.job.get() = Some(job) };
        shared.gate.store(Gate(shared.gate.load(Relaxed)).reopened(threads).0, Release);
        // SAFETY: the job is in progress.
        unsafe { shared.work(job, 0) };

        shared.gate.fetch_and(!Gate::ADMITS, Relaxed);
        let is_empty = || Gate(shared.gate.load(Acquire)).inside() == 0;
        if !spin_until(is_empty, || false) {
            let mut sleeps = shared.caller_sleeps();
            *sleeps = true;
            *shared.emptied.wait_while(sleeps, |_| !is_empty()).unwrap_or_else(PoisonError::into_inner) = false;
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        let handles = mem::take(&mut self.handles);
        if !self.is_here() {
            // These threads belong to the parent process, and can be neither joined nor detached here.
            return mem::forget(handles);
        }
        self.shared.dismissed.store(true, Release);
        handles.iter().for_each(|handle| handle.thread().unpark());
        // Workers run no code that can panic, so there is no error to report.
        handles.into_iter().for_each(|handle| drop(handle.join()));
    }
}

impl Shared {
    /// The life of a worker.
    fn serve(&self, thread: usize) {
        let mut last_job = 0;
        while !self.dismissed.load(Acquire) {
            let is_new = |gate: Gate| gate.admits(thread) && gate.job() != last_job;
            let is_wanted = || is_new(Gate(self.gate.load(Relaxed))) || self.dismissed.load(Relaxed);
            if !spin_until(is_wanted, || self.calls.load(Relaxed) > 0) {
                // Whatever wakes us, spin again: even if we are too late for this job, the next is probably near.
                thread::park();
            }
            let enter = |gate| is_new(Gate(gate)).then_some(gate + 1);
            let Ok(gate) = self.gate.fetch_update(Acquire, Relaxed, enter) else { continue };
            last_job = Gate(gate).job();
            // SAFETY: we are inside the gate, so the job is not being written, and its launch has not returned.
            unsafe { (*self.job.get()).into_iter().for_each(|job| self.work(job, thread)) };

            let gate = Gate(self.gate.fetch_sub(1, Release) - 1);
            if gate.inside() == 0 && !gate.admits(0) && *self.caller_sleeps() {
                self.emptied.notify_one();
            }
        }
    }

    /// # Safety
    ///
    /// `job` must be the one in progress, and stay so until this returns.
    unsafe fn work(&self, Job { threads, work }: Job, thread: usize) {
        let workers = self.workers.get().into_iter().flatten().take(threads - 1);
        // Unparking a thread that is awake makes no system call.
        workers.skip(thread * FAN_OUT).take(FAN_OUT).for_each(Thread::unpark);
        // SAFETY: by this function's contract.
        unsafe { (*work)(thread) };
    }

    fn caller_sleeps(&self) -> MutexGuard<'_, bool> {
        self.caller_sleeps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns whether `is_ready` came true within [`SPIN`], or within [`LINGER`] while it `is_expected`.
fn spin_until(is_ready: impl Fn() -> bool, is_expected: impl Fn() -> bool) -> bool {
    let mut started = None;
    loop {
        for _ in 0..32 {
            if is_ready() {
                return true;
            }
            hint::spin_loop();
        }
        match started.get_or_insert_with(Instant::now).elapsed() {
            waited if waited <= SPIN => {}
            waited if waited <= LINGER && is_expected() => thread::yield_now(),
            _ => return false,
        }
    }
}
