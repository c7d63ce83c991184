//! Times each launch, for a table of tasks and a trace.
//!
//! Invariant: while it is on, each launch runs alone and is waited for, so its time is its own.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use miniserde::{Serialize, json};
use qdc_bundle::Task;

use crate::gpu::lock;

/// Later launches count in the table, and are left out of the trace.
const MAX_TRACED: usize = 1 << 20;

/// What [`Module::stop_profile`](crate::Module::stop_profile) has measured. It displays as a table.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// One for each of the bundle's.
    tasks: Vec<TaskTime>,
    launches: Vec<Launch>,
    /// The threads that have called, and the entries that they called.
    threads: Vec<ThreadId>,
    entries: Vec<String>,
}

/// All the launches of one task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskTime {
    /// As `qdc inspect` and native profilers show it.
    pub symbol: String,
    /// `FILE:LINE` of its loop, or of each loop that is fused in it.
    pub source: String,
    /// How many there were.
    pub launches: u64,
    /// How long they took together.
    pub time: Duration,
}

/// The first three are positions in a [`Profile`].
#[derive(Clone, Debug)]
struct Launch {
    task: usize,
    thread: usize,
    entry: usize,
    start: Duration,
    time: Duration,
}

#[derive(Serialize)]
struct Trace<'a> {
    #[serde(rename = "traceEvents")]
    events: Vec<Event<'a>>,
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    cat: &'a str,
    ph: &'a str,
    ts: f64,
    dur: f64,
    pid: usize,
    tid: usize,
    args: Details<'a>,
}

#[derive(Serialize)]
struct Details<'a> {
    symbol: &'a str,
}

pub(crate) struct Profiler {
    is_on: AtomicBool,
    blank: Vec<TaskTime>,
    /// And when it started.
    current: Mutex<Option<(Profile, Instant)>>,
}

impl Profiler {
    pub(crate) fn new(tasks: Vec<Task>) -> Self {
        let blank = |Task { symbol, source, .. }| TaskTime { symbol, source, launches: 0, time: Duration::ZERO };
        Self { is_on: AtomicBool::new(false), blank: tasks.into_iter().map(blank).collect(), current: Mutex::new(None) }
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn start(&self) {
        *lock(&self.current) = Some((Profile { tasks: self.blank.clone(), ..Profile::default() }, Instant::now()));
        self.is_on.store(true, Relaxed);
    }

    pub(crate) fn stop(&self) -> Profile {
        self.is_on.store(false, Relaxed);
        lock(&self.current).take().map(|(profile, _)| profile).unwrap_or_default()
    }

    /// Counts a launch that has just finished.
    #[cold]
    pub(crate) fn record(&self, entry: &str, task: usize, started: Instant) {
        let time = started.elapsed();
        let Some((profile, origin)) = &mut *lock(&self.current) else { return };
        profile.tasks[task].launches += 1;
        profile.tasks[task].time += time;
        if profile.launches.len() < MAX_TRACED {
            let (thread, entry) =
                (intern(&mut profile.threads, thread::current().id()), intern(&mut profile.entries, entry));
            profile.launches.push(Launch {
                task,
                thread,
                entry,
                start: started.saturating_duration_since(*origin),
                time,
            });
        }
    }
}

fn intern<T: PartialEq<U> + From<U>, U>(known: &mut Vec<T>, item: U) -> usize {
    known.iter().position(|own| *own == item).unwrap_or_else(|| {
        known.push(item.into());
        known.len() - 1
    })
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

impl Profile {
    /// Those that have run, from the one that took longest.
    pub fn tasks(&self) -> Vec<&TaskTime> {
        let mut tasks: Vec<_> = self.tasks.iter().filter(|task| task.launches > 0).collect();
        tasks.sort_by_key(|task| Reverse(task.time));
        tasks
    }

    /// The first 2²⁰ launches as JSON, in the Trace Event Format that Perfetto and `chrome://tracing` open.
    pub fn chrome_trace(&self) -> String {
        let event = |&Launch { task, thread, entry, start, time }: &Launch| {
            let (TaskTime { symbol, source, .. }, [ts, dur]) = (&self.tasks[task], [start, time].map(microseconds));
            let (cat, args) = (&self.entries[entry], Details { symbol });
            Event { name: source, cat, ph: "X", ts, dur, pid: 0, tid: thread, args }
        };
        json::to_string(&Trace { events: self.launches.iter().map(event).collect() })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = self.tasks();
        let all = microseconds(tasks.iter().map(|task| task.time).sum()).max(f64::MIN_POSITIVE);
        let width = tasks.iter().map(|task| task.source.chars().count()).fold("source".len(), usize::max);
        writeln!(
            f,
            "{:>6} {:>12} {:>9} {:>11}  {:width$}  task",
            "share", "total ms", "launches", "mean us", "source"
        )?;
        tasks.into_iter().try_for_each(|TaskTime { symbol, source, launches, time }| {
            let time = microseconds(*time);
            let (share, total, mean) = (100.0 * time / all, time / 1e3, time / *launches as f64);
            writeln!(f, "{share:5.1}% {total:12.3} {launches:9} {mean:11.2}  {source:width$}  {symbol}")
        })
    }
}
