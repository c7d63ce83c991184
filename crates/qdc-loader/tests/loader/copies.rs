//! A loop that only adds to an array loses no update to the copies that its threads get.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use qdc_bundle::abi::Slot;
use qdc_bundle::{Footprint, Operand, Returns, Scalar::U64, Span, Step, Sum, TaskKind};
use qdc_loader::{Options, args};

use crate::support::*;

const UNITS: u64 = 60_000;
const BINS: u64 = 1500;

unsafe extern "C" fn count_into_bins(args: *const Slot, begin: u64, end: u64, is_alone: u64) {
    for unit in begin..end {
        // SAFETY: the second slot is the address of that many bins.
        let bin = unsafe { AtomicU64::from_ptr((*args.add(1) as *mut u64).add((unit % BINS) as usize)) };
        match is_alone {
            0 => _ = bin.fetch_add(1, Relaxed),
            _ => bin.store(bin.load(Relaxed) + 1, Relaxed),
        }
    }
}

fn assert_counts(options: Options) {
    let (mut builder, address) = (Builder::new(), Operand::Address { param: 0 });
    let mut step =
        builder.launch(TaskKind::Parallel { cost: None }, count_into_bins, vec![Operand::Constant(UNITS), address]);
    if let Step::Launch { footprint, .. } = &mut step {
        let written = vec![Span { address, factors: vec![Operand::Constant(8 * BINS)] }];
        let summed = vec![Sum { span: 0, slot: 1, scalar: U64, updates: 1 }];
        *footprint = Some(Footprint { read: Vec::new(), written, summed });
    }
    builder.entry("count", vec![array("bins", U64.into(), 1, true)], Returns::Nothing, steps(vec![step]));
    let entry = load(&builder.bytes(), &options.cpu_level(BASELINE)).unwrap().entry("count").unwrap();
    let count = || {
        let mut bins = vec![0u64; BINS as usize];
        (0..10).for_each(|_| _ = call(&entry, &args![&mut bins]).unwrap());
        assert_eq!(bins, vec![10 * UNITS / BINS; BINS as usize]);
    };
    count();
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(count)));
}

#[test]
fn on_the_loaders_own_threads() {
    [1, 2, 7].into_iter().for_each(|threads| assert_counts(Options::new().threads(threads)));
}

#[test]
fn on_a_lent_pool_however_it_numbers_its_calls() {
    for parts in [&[0, 1, 2][..], &[], &[2], &[1, 1, 0, 0, 2, 2]] {
        assert_counts(Options::new().threads(3).pool(move |count, work| {
            thread::scope(|scope| parts.iter().for_each(|part| _ = scope.spawn(move || work(part % count))));
        }));
    }
}
