//! Arguments reach their slots, results come back, and unsuitable arguments are refused by name.

use qdc_bundle::abi::Slot;
use qdc_bundle::{Operand, Returns, Scalar::*, TaskKind};
use qdc_loader::{Arg, Entry, args};

use crate::allocations::ALLOCATIONS;
use crate::support::*;

/// `shift(by: vec2, source: vec2[n, m], target: vec2[n, m])`, with one row to a unit.
fn shift(cost: Option<u32>) -> Entry {
    unsafe extern "C" fn run(args: *const Slot, begin: u64, end: u64, _: u64) {
        // SAFETY: the slots are those listed below, and the tests pass arrays of one shape.
        unsafe {
            let [_, columns, x, y, source, target] = *args.cast::<[Slot; 6]>();
            for at in (begin * columns * 2) as usize..(end * columns * 2) as usize {
                let by = f32::from_bits([x, y][at % 2] as u32);
                *(target as *mut f32).add(at) = *(source as *const f32).add(at) + by;
            }
        }
    }
    let operands = vec![
        Operand::Extent { param: 1, axis: 0 },
        Operand::Extent { param: 1, axis: 1 },
        Operand::Value { param: 0, component: 0 },
        Operand::Value { param: 0, component: 1 },
        Operand::Address { param: 1 },
        Operand::Address { param: 2 },
    ];
    let mut builder = Builder::new();
    let step = builder.launch(TaskKind::Parallel { cost }, run, operands);
    let vec2 = || element(F32, &[2]);
    let params = vec![value("by", vec2()), array("source", vec2(), 2, false), array("target", vec2(), 2, true)];
    builder.entry("shift", params, Returns::Nothing, steps(vec![step]));
    builder.load(2).unwrap().entry("shift").unwrap()
}

#[test]
fn arrays_and_vectors_reach_the_task() {
    let source: Vec<_> = (0..6).map(|n| [n as f32, 0.0]).collect();
    let mut target = [0.0f32; 12];
    let args =
        args![[0.5f32, -1.0], Arg::from(&source).with_shape(&[2, 3]), Arg::from(&mut target).with_shape(&[2, 3, 2])];
    call(&shift(Some(1)), &args).unwrap();
    assert_eq!(target, [0.5, -1.0, 1.5, -1.0, 2.5, -1.0, 3.5, -1.0, 4.5, -1.0, 5.5, -1.0]);
}

#[test]
fn one_raw_array_can_be_two_arguments() {
    let mut cell = [1.0f32, 2.0];
    let address = cell.as_mut_ptr().cast();
    // SAFETY: `cell` has eight bytes, and is not touched until the call returns.
    let raw = || unsafe { Arg::from_raw_parts(F32, &[1, 1, 2], address, 8, true) };
    call(&shift(None), &args![[10.0f32, 20.0], raw(), raw()]).unwrap();
    assert_eq!(cell, [11.0, 22.0]);
}

#[test]
fn empty_arrays_need_no_alignment() {
    let args = args![[0.0f32; 2], Arg::array(F32, &[0, 5, 2], &[]), Arg::array_mut(F32, &[0, 5, 2], &mut [])];
    assert_eq!(call(&shift(None), &args).unwrap().iter().len(), 0);
}

#[test]
fn unsuitable_arguments_are_refused_by_name() {
    let shift = shift(Some(1));
    let source = || Arg::from(&[[0.0f32; 2]]).with_shape(&[1, 1]);
    let refused = |target: Arg, words: &str| {
        let result = call(&shift, &args![[1.0f32; 2], source(), target]);
        assert_refused(result, &format!("argument `target` of `shift` {words}"));
    };
    let expected = "must be an array of vector(2, f32) with rank 2,";
    refused([0.0f32; 2].into(), &format!("{expected} but is a value"));
    refused(Arg::from(&mut [[0.0f64; 2]]).with_shape(&[1, 1]), &format!("{expected} but has dtype f64"));
    refused(Arg::from(&mut [[0.0f32; 2]]), &format!("{expected} so of shape [_, _, 2], but has shape [1, 2]"));
    refused(Arg::from(&mut [[0.0f32; 3]]).with_shape(&[1, 1]), &format!("{expected} so of shape [_, _, 2]"));
    refused(Arg::from(&mut [[0.0f32; 2]]).with_shape(&[1, 2]), "has 8 bytes, which do not make shape [1, 2, 2]");
    refused(Arg::array_mut(F32, &[0, 1 << 31, 2], &mut []), "has shape [0, 2147483648, 2], but no axis may be longer");
    refused(source(), "is written by the kernel, but is read-only");
    let mut bytes = [0u8; 9];
    let odd = 1 - bytes.as_ptr().addr() % 2;
    refused(Arg::array_mut(F32, &[1, 1, 2], &mut bytes[odd..][..8]), "is not aligned to 4 bytes");

    assert_refused(call(&shift, &args![1.0f32, source(), source()]), "`by` of `shift` must be one vector(2, f32)");
    assert_refused(call(&shift, &args![&[1.0f32; 2], source(), source()]), "by value, but is a borrowed array");
    assert_refused(call(&shift, &args![1.0f32, source()]), "but was given 2; missing `target`");
    assert_refused(call(&shift, &args![1, 2, 3, 4]), "takes 3 arguments (`by`, `source`, `target`), but was given 4");
}

#[test]
fn results_come_from_scratch_memory() {
    unsafe extern "C" fn store(args: *const Slot, _: u64, _: u64, _: u64) {
        // SAFETY: the slots are a value and an aligned address in scratch memory.
        unsafe { *(*args.add(1) as *mut Slot) = *args };
    }
    let mut builder = Builder::new();
    let steps = [(0, 8000), (1, 0)].map(|(component, offset)| {
        let operands = vec![Operand::Value { param: 0, component }, Operand::Scratch { offset }];
        builder.launch(TaskKind::Serial, store, operands)
    });
    let returns = Returns::Tuple(vec![U1.into(), element(I16, &[2]), U64.into()]);
    let plan = returning(8008, steps.into(), &[(U1, 0), (I16, 0), (I16, 8000), (U64, 8000)]);
    builder.entry("swap", vec![value("pair", element(I16, &[2]))], returns, plan);
    let swap = builder.load(1).unwrap().entry("swap").unwrap();

    let results = call(&swap, &args![[-1i16, 6]]).unwrap();
    assert_eq!(results.iter().next(), Some((&U1.into(), &[1u8][..])));
    assert_eq!(results.get::<[i16; 2]>(1).unwrap(), [6, -1]);
    assert_eq!(results.get::<u64>(2).unwrap(), 0xffff, "a slot has zeros above its scalar");
    assert_refused(results.get::<i16>(1), "result 1 of `swap` is vector(2, i16), not i16");
    assert_refused(results.get::<i16>(3), "`swap` has no result 3");
}

#[test]
fn only_a_call_that_may_be_long_says_so() {
    let blocks = |cost| {
        let (source, target) = (&[0.0f32; 2], &mut [0.0f32; 2]);
        let args =
            args![[0.0f32; 2], Arg::from(source).with_shape(&[1, 1, 2]), Arg::from(target).with_shape(&[1, 1, 2])];
        let (shift, mut blocks) = (shift(cost), false);
        // SAFETY: the arrays have one shape.
        unsafe { shift.call_with(&args, || blocks = true) }.unwrap();
        blocks
    };
    assert_eq!([Some(10), Some(1_000_000), None].map(blocks), [false, true, true]);
}

#[test]
fn a_call_allocates_nothing_once_the_pool_has_started() {
    let (source, mut target) = (vec![[0.0f32; 2]; 64], vec![[0.0f32; 2]; 64]);
    for shift in [shift(Some(1)), shift(None)] {
        let mut launch = || {
            let (source, target) = (Arg::from(&source), Arg::from(&mut target));
            call(&shift, &args![[0.0f32; 2], source.with_shape(&[64, 1]), target.with_shape(&[64, 1])]).unwrap();
        };
        launch();
        let before = ALLOCATIONS.get();
        (0..100).for_each(|_| launch());
        assert_eq!(ALLOCATIONS.get(), before);
    }
}
