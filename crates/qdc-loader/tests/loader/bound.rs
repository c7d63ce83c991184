//! Calls whose arguments were checked beforehand.

use qdc_bundle::abi::Slot;
use qdc_bundle::{Operand, Returns, Scalar::U64, TaskKind};
use qdc_loader::{Bound, Entry, args};

use crate::allocations::ALLOCATIONS;
use crate::support::*;

/// `add(x, n)` adds `n` to `x` on two threads, and then to a temporary array, which it returns.
fn add() -> Entry {
    unsafe extern "C" fn add(args: *const Slot, begin: u64, end: u64, _: u64) {
        // SAFETY: each unit has an element of its own.
        (begin..end).for_each(|unit| unsafe { *(*args.add(1) as *mut u64).add(unit as usize) += *args.add(2) });
    }
    let (mut builder, n, made) = (Builder::new(), Operand::Value { param: 1, component: 0 }, Operand::Register(0));
    let (length, x) = (Operand::Extent { param: 0, axis: 0 }, Operand::Address { param: 0 });
    let steps = vec![
        builder.launch(TaskKind::Parallel { cost: None }, add, vec![length, x, n]),
        qdc_bundle::Step::Allocate { bytes: Operand::Constant(8), to: 0 },
        builder.launch(TaskKind::Serial, add, vec![length, made, n]),
        qdc_bundle::Step::Load { address: made, scalar: U64, to: 1 },
    ];
    let plan = qdc_bundle::Plan { scratch_bytes: 0, registers: 2, steps, results: vec![Operand::Register(1)] };
    builder.entry("add", vec![array("x", U64.into(), 1, true), value("n", U64.into())], Returns::One(U64.into()), plan);
    builder.load(2).unwrap().entry("add").unwrap()
}

fn result(bound: &Bound) -> u64 {
    // SAFETY: the task stays in bounds.
    unsafe { bound.call() }.unwrap().get(0).unwrap()
}

#[test]
fn calls_after_the_first_allocate_nothing() {
    let mut x = [0u64; 100];
    let mut bound = add().bind(args![&mut x, 1u64]).unwrap();
    let start = ALLOCATIONS.get();
    result(&bound);
    let after_first = ALLOCATIONS.get();
    for n in 2..=10u64 {
        bound.set("n", n).unwrap();
        assert_eq!(result(&bound), n);
    }
    assert!(start < after_first && after_first == ALLOCATIONS.get());
    drop(bound);
    assert_eq!(x, [55; 100]);
}

#[test]
fn an_argument_that_is_refused_leaves_the_old_one() {
    let mut x = [0u64; 3];
    assert_refused(add().bind(args![&x, 1u64]), "`x` of `add`");
    let mut bound = add().bind(args![&mut x, 7u64]).unwrap();
    assert_refused(bound.set("n", 1.5f32), "`n` of `add`");
    assert_refused(bound.set("m", 1u64), "`add` has no parameter `m`");
    assert_eq!(result(&bound), 7);
}
