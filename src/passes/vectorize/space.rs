//! The iterations of a parallel loop, numbered as the units of the launch ABI.
//!
//! A row is all the iterations that differ only along the last axis, and is cut into whole units: no vector spans two
//! rows, so the other indices are uniform. Finding the first unit divides; after it, indices only count and carry.

use smallvec::smallvec;

use crate::ir::ScalarOp::{Add, Eq, Lt, Min, Mul, Shr, Sub};
use crate::ir::{Builder, Op, Type, Value, Values};
use crate::passes::counting::{COUNT, advance, digits, lengths, product};

pub struct Space {
    starts: Values,
    /// For each axis, how many units it has.
    radices: Values,
    row_length: Value,
    unit: u8,
}

/// Consecutive iterations in one row.
#[derive(Clone)]
pub struct Stretch {
    /// Those of the first iteration.
    indices: Values,
    pub length: Value,
}

impl Space {
    /// `bounds` has a start and an end for each axis.
    pub fn new(b: &mut Builder, bounds: &[Value], unit: u8) -> Self {
        let mut radices = lengths(b, bounds);
        let row_length = radices.pop().expect("a parallel loop has an axis");
        radices.push(vectors_to_cover(b, row_length, unit));
        Self { starts: bounds.iter().copied().step_by(2).collect(), radices, row_length, unit }
    }

    pub fn units(&self, b: &mut Builder) -> Value {
        product(b, &self.radices)
    }

    /// Emits `body` for each row's part of a range of units, which is not empty.
    pub fn for_each_stretch(
        &self,
        b: &mut Builder,
        [begin, end]: [Value; 2],
        body: impl FnOnce(&mut Builder, Stretch),
    ) {
        let units = b.scalar(Sub, &[end, begin]);
        let Some((&row_units, [_, ..])) = self.radices.split_last() else {
            let stretch = self.stretch(b, &[begin], units);
            return body(b, stretch);
        };
        let mut state = digits(b, begin, &self.radices);
        state.push(units);
        let rows = b.region(&b.types_of(&state), |b, state| {
            let (&left, digits) = state.split_last().expect("the state ends with the units left");
            let room = b.scalar(Sub, &[row_units, digits[digits.len() - 1]]);
            let taken = b.scalar(Min, &[room, left]);
            let stretch = self.stretch(b, digits, taken);
            body(b, stretch);
            [b.scalar(Lt, &[taken, left])]
                .into_iter()
                .chain(self.next_row(b, digits))
                .chain([b.scalar(Sub, &[left, taken])])
                .collect()
        });
        b.do_while(&state, rows);
    }

    /// The digits of the first unit in the row after that of `digits`.
    fn next_row(&self, b: &mut Builder, digits: &[Value]) -> Values {
        let (zero, mut carry) = (b.number(COUNT, 0), b.number(COUNT, 1));
        let mut next: Values = smallvec![zero];
        for (&digit, &radix) in digits.iter().zip(&self.radices).rev().skip(1) {
            let sum = b.scalar(Add, &[digit, carry]);
            let wraps = b.scalar(Eq, &[sum, radix]);
            next.insert(0, b.select(wraps, zero, sum));
            carry = b.cast(wraps, COUNT.scalar());
        }
        next
    }

    fn stretch(&self, b: &mut Builder, digits: &[Value], units: Value) -> Stretch {
        let mut offsets = Values::from(digits);
        let along_row = offsets.last_mut().expect("a parallel loop has an axis");
        *along_row = b.scalar_with(Mul, *along_row, self.unit.into());
        let lengths = [b.scalar(Sub, &[self.row_length, *along_row]), b.scalar_with(Mul, units, self.unit.into())];
        let indices = self.starts.iter().zip(offsets).map(|(&start, offset)| advance(b, start, offset)).collect();
        Stretch { indices, length: b.scalar(Min, &lengths) }
    }
}

impl Stretch {
    /// Those of a serial loop.
    pub fn between(b: &mut Builder, bounds: &[Value]) -> Self {
        Self { indices: smallvec![bounds[0]], length: lengths(b, bounds)[0] }
    }

    /// Emits `body` for each vector that the stretch fills, on the indices of lane 0. Returns what is left.
    pub fn for_each_whole_vector(self, b: &mut Builder, lanes: u8, body: impl FnOnce(&mut Builder, &[Value])) -> Self {
        let vectors = b.scalar_with(Shr, self.length, lanes.ilog2().into());
        self.repeat(b, vectors, lanes, |b, rest| body(b, &rest.indices));
        self.skip(b, vectors, lanes)
    }

    /// Emits `body` for each vector that the stretch touches, on the indices of lane 0 and the lanes that it covers.
    pub fn for_each_vector(self, b: &mut Builder, lanes: u8, body: impl FnOnce(&mut Builder, &[Value], Option<Value>)) {
        let vectors = vectors_to_cover(b, self.length, lanes);
        self.repeat(b, vectors, lanes, |b, rest| {
            let mask = (lanes > 1).then(|| {
                let covered = b.scalar_with(Min, rest.length, lanes.into());
                first_lanes(b, covered, lanes)
            });
            body(b, &rest.indices, mask);
        });
    }

    fn repeat(&self, b: &mut Builder, vectors: Value, lanes: u8, body: impl FnOnce(&mut Builder, Self)) {
        let zero = b.number(COUNT, 0);
        let body = b.region(&[COUNT], |b, done| {
            let rest = self.skip(b, done[0], lanes);
            body(b, rest);
            Values::new()
        });
        b.for_loop(zero, vectors, &[], body);
    }

    fn skip(&self, b: &mut Builder, vectors: Value, lanes: u8) -> Self {
        let skipped = b.scalar_with(Mul, vectors, lanes.into());
        let mut indices = self.indices.clone();
        let along_row = indices.last_mut().expect("a parallel loop has an axis");
        *along_row = advance(b, *along_row, skipped);
        Self { indices, length: b.scalar(Sub, &[self.length, skipped]) }
    }
}

/// The mask of the first `count` of so many `lanes`.
pub fn first_lanes(b: &mut Builder, count: Value, lanes: u8) -> Value {
    let count = b.cast(count, Type::INDEX.scalar());
    let operands = [b.value(Op::LaneIds, &[], Type::INDEX.with_lanes(lanes)), b.splat(count, lanes)];
    b.scalar(Lt, &operands)
}

fn vectors_to_cover(b: &mut Builder, length: Value, lanes: u8) -> Value {
    let padded = b.scalar_with(Add, length, i128::from(lanes) - 1);
    b.scalar_with(Shr, padded, lanes.ilog2().into())
}
