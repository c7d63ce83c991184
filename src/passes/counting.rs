//! Counts through the iterations of a parallel loop, for the passes that take one apart.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::ir::ScalarOp::{Add, Div, Max, Mul, Rem, Sub};
use crate::ir::{Builder, Function, Region, Scalar, Type, Value, Values};

/// The type of every count of iterations: a loop may have more than an index can hold.
pub const COUNT: Type = Type::of(Scalar::I64);
/// What a task's `run` takes after the task's own parameters: a range of units, and whether it is alone.
pub const RUN_PARAMS: [Type; 3] = [COUNT; 3];

/// Starts a function with the parameters of a parallel task, and all that stands ahead of its loop. Gives the copy of
/// each value, and those of the loop's bounds.
pub fn preamble(task: &Function) -> (Builder, FxHashMap<Value, Value>, Values) {
    let (mut b, (parallel, ahead)) = (Builder::default(), task.body.insts.split_last().expect("the task has a loop"));
    let params = b.open(&task.body.params.iter().map(|&param| task.types[param]).collect_vec());
    let mut copies = task.body.params.iter().copied().zip(params).collect();
    for inst in ahead {
        let copy = b.import(task, inst, &mut copies);
        b.push(copy);
    }
    b.loc = parallel.loc;
    let bounds = parallel.operands.iter().map(|bound| copies[bound]).collect();
    (b, copies, bounds)
}

/// How long each axis is. `bounds` has a start and an end for each.
pub fn lengths(b: &mut Builder, bounds: &[Value]) -> Values {
    let length = |(&start, &end): (&Value, &Value)| {
        let ends = [end, start].map(|bound| b.cast(bound, COUNT.scalar()));
        let length = b.scalar(Sub, &ends);
        b.scalar_with(Max, length, 0)
    };
    bounds.iter().tuples().map(length).collect()
}

pub fn product(b: &mut Builder, factors: &[Value]) -> Value {
    factors[1..].iter().fold(factors[0], |product, &factor| b.scalar(Mul, &[product, factor]))
}

/// The digits of `number`, most significant first. It is less than the product of `radices`.
pub fn digits(b: &mut Builder, number: Value, radices: &[Value]) -> Values {
    let mut digits: Values = smallvec![number];
    for &radix in radices[1..].iter().rev() {
        let above = b.scalar(Div, &[digits[0], radix]);
        digits[0] = b.scalar(Rem, &[digits[0], radix]);
        digits.insert(0, above);
    }
    digits
}

/// The index that is `count` on from `index`.
pub fn advance(b: &mut Builder, index: Value, count: Value) -> Value {
    let count = b.cast(count, Type::INDEX.scalar());
    b.scalar(Add, &[index, count])
}

/// Emits serial loops around `body`, with `bounds` in pairs and the first of `indices` outermost.
pub fn nest_loops(b: &mut Builder, bounds: &[Value], indices: &[Value], body: Region) {
    let Some((&index, inner)) = indices.split_first() else {
        return body.insts.into_iter().for_each(|inst| b.push(inst));
    };
    b.reopen(Region { params: [index].into_iter().collect(), ..Region::default() });
    nest_loops(b, &bounds[2..], inner, body);
    let nest = b.close(&[]);
    b.for_loop(bounds[0], bounds[1], &[], nest);
}
