//! The loop of compare-and-exchange that stands in for an atomic which the target lacks.

use crate::ir::ScalarOp::{Eq, Ne};
use crate::ir::{Builder, Op, Type, Value};

/// Atomically replaces a number by `update` of it, and returns the old one.
pub fn retry(b: &mut Builder, pointer: Value, update: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
    let compare = |b: &mut Builder, op, numbers: [Value; 2]| {
        let bits = numbers.map(|number| b.bits(number));
        b.scalar(op, &bits)
    };
    let ty = Type::of(b.ty(pointer).scalar());
    let first = b.value(Op::AtomicLoad, &[pointer], ty);
    let body = b.region(&[ty], |b, expected| {
        let new = update(b, expected[0]);
        let is_unchanged = compare(b, Eq, [new, expected[0]]);
        let attempt =
            b.region(&[], |b, _| b.emit(Op::CompareExchange, &[pointer, expected[0], new], &[ty], Vec::new()));
        let found = b.if_else(is_unchanged, expected.into(), attempt)[0];
        [compare(b, Ne, [found, expected[0]]), found].into_iter().collect()
    });
    b.do_while(&[first], body)[0]
}
