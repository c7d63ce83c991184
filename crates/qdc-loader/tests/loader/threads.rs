//! Every unit runs once, whoever launches and from wherever.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, Mutex, mpsc};
use std::time::Duration;
use std::{hint, thread};

use qdc_bundle::abi::{RunFn, Slot};
use qdc_bundle::{Operand, Returns, Scalar::U64, TaskKind};
use qdc_loader::{Entry, Options, args};

use crate::support::*;

/// An entry that runs one unit for each element of an array of `u64`.
fn over_array(run: RunFn, threads: usize) -> Entry {
    over_array_with(run, Options::new().threads(threads))
}

fn over_array_with(run: RunFn, options: Options) -> Entry {
    let mut builder = Builder::new();
    let operands = vec![Operand::Extent { param: 0, axis: 0 }, Operand::Address { param: 0 }];
    let step = builder.launch(TaskKind::Parallel { cost: None }, run, operands);
    builder.entry("each", vec![array("x", U64.into(), 1, true)], Returns::Nothing, steps(vec![step]));
    load(&builder.bytes(), &options.cpu_level(BASELINE)).unwrap().entry("each").unwrap()
}

unsafe extern "C" fn increment(args: *const Slot, begin: u64, end: u64, _: u64) {
    assert!(begin < end);
    // SAFETY: each unit has an element of its own.
    (begin..end).for_each(|unit| unsafe { *(*args.add(1) as *mut u64).add(unit as usize) += 1 });
}

fn is_worker() -> bool {
    thread::current().name().is_some_and(|name| name.starts_with("qdc-"))
}

fn counts_correctly(increment: &Entry) -> bool {
    [0, 1, 2, 7, 100, 5000].into_iter().all(|units| {
        let mut counts = vec![0u64; units];
        (0..200).all(|_| call(increment, &args![&mut counts]).is_ok()) && counts == vec![200; units]
    })
}

#[test]
fn every_unit_runs_once_at_any_thread_count() {
    for threads in [1, 2, 3, 24] {
        assert!(counts_correctly(&over_array(increment, threads)), "{threads} threads");
    }
}

#[test]
fn several_threads_can_launch_at_once() {
    let entry = over_array(increment, 3);
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| assert!(counts_correctly(&entry)))));
}

#[test]
fn two_instances_run_at_once_each_with_its_own_pool() {
    static ALL_FOUR: Barrier = Barrier::new(4);

    unsafe extern "C" fn meet(_: *const Slot, _: u64, _: u64, _: u64) {
        ALL_FOUR.wait();
    }
    let run = || drop(call(&over_array(meet, 2), &args![&mut [0u64; 2]]).unwrap());
    let (finished, has_finished) = mpsc::channel();
    thread::spawn(move || finished.send(thread::scope(|scope| [(); 2].map(|()| scope.spawn(run)).len())));
    has_finished.recv_timeout(Duration::from_secs(60)).expect("one instance waits for the other");
}

#[test]
fn a_pool_that_is_lent_does_the_work_or_leaves_it() {
    static LENT: AtomicUsize = AtomicUsize::new(0);

    unsafe extern "C" fn on_no_worker(args: *const Slot, begin: u64, end: u64, _: u64) {
        assert!(!is_worker());
        // SAFETY: the block is the same.
        unsafe { increment(args, begin, end, 0) };
    }
    let eager = Options::new().threads(3).pool(|count, work| {
        LENT.fetch_max(count, Relaxed);
        thread::scope(|scope| (0..count).for_each(|part| _ = scope.spawn(move || work(part))));
    });
    assert!(counts_correctly(&over_array_with(on_no_worker, eager)));
    assert_eq!(LENT.load(Relaxed), 3);
    assert!(counts_correctly(&over_array_with(on_no_worker, Options::new().threads(3).pool(|_, _| {}))));
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_worker_sleeps() {
    static BOTH: Barrier = Barrier::new(2);
    static WORKER: Mutex<String> = Mutex::new(String::new());

    unsafe extern "C" fn sign(_: *const Slot, _: u64, _: u64, _: u64) {
        BOTH.wait();
        if is_worker() {
            // SAFETY: it has no preconditions.
            *WORKER.lock().unwrap() = format!("/proc/self/task/{}/status", unsafe { libc::gettid() });
        }
    }
    let entry = over_array(sign, 2);
    call(&entry, &args![&mut [0u64; 2]]).unwrap();
    // It has its state, and how often it has given up the processor.
    let status = || {
        thread::sleep(Duration::from_millis(50));
        let text = std::fs::read_to_string(&*WORKER.lock().unwrap()).unwrap();
        text.lines().filter(|line| line.starts_with("State") || line.contains("ctxt_switches")).collect::<String>()
    };
    let is_asleep = |_| [status(), status()].windows(2).all(|it| it[0] == it[1] && it[0].contains("sleeping"));
    assert!((0..100).any(is_asleep));
}

/// Finishes only if every thread takes part, so it also shows that sleeping workers and a sleeping caller are woken.
#[test]
fn every_worker_joins_in_and_has_a_large_stack() {
    const THREADS: usize = 11;
    static EVERYONE: Barrier = Barrier::new(THREADS);

    #[inline(never)]
    fn use_stack() {
        hint::black_box(&mut [0u8; 6 << 20]);
    }
    unsafe extern "C" fn meet(args: *const Slot, begin: u64, end: u64, _: u64) {
        EVERYONE.wait();
        if is_worker() {
            use_stack();
        }
        // SAFETY: the block is the same.
        unsafe { increment(args, begin, end, 0) };
    }
    let (entry, mut counts) = (over_array(meet, THREADS), [0u64; THREADS]);
    for _ in 0..3 {
        call(&entry, &args![&mut counts]).unwrap();
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(counts, [3; THREADS]);
}

#[test]
fn waiting_for_a_worker_leaves_the_callers_park_token_alone() {
    static BOTH: Barrier = Barrier::new(2);

    unsafe extern "C" fn keep_the_caller_waiting(_: *const Slot, _: u64, _: u64, _: u64) {
        BOTH.wait();
        if is_worker() {
            thread::sleep(Duration::from_millis(20));
        }
    }
    let (finished, has_finished) = mpsc::channel();
    thread::spawn(move || {
        let entry = over_array(keep_the_caller_waiting, 2);
        thread::current().unpark();
        call(&entry, &args![&mut [0u64; 2]]).unwrap();
        thread::park();
        finished.send(())
    });
    has_finished.recv_timeout(Duration::from_secs(60)).expect("the caller is parked for ever");
}

#[test]
fn a_forked_child_can_launch_and_drop() {
    let (launched, dropped) = (over_array(increment, 3), over_array(increment, 3));
    assert!(counts_correctly(&launched) && counts_correctly(&dropped));
    // SAFETY: the child uses only the loader and the allocator, which glibc keeps usable, and leaves with `_exit`.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            drop(dropped);
            let is_correct = counts_correctly(&launched);
            drop(launched);
            libc::_exit(i32::from(!is_correct));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert_eq!(status, 0);
    assert!(counts_correctly(&launched));
}
