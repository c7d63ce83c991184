//! Gives each reduction of floats one grouping, for a deterministic module.
//!
//! The loop's rows are cut into steps of [`WIDTH`] iterations, and the steps into chunks. Each position in a step has a
//! total of its own in each chunk, and after the loop those are combined in order. So threads share chunks, and lanes
//! positions.
//!
//! Invariant: the grouping depends on nothing but the loop's bounds.

use indexmap::IndexMap;
use itertools::Itertools;
use smallvec::smallvec;

use super::counting::{COUNT, advance, digits, lengths, product};
use super::demote;
use super::half::computed_in;
use super::totals::{Total, identity};
use crate::ir::ScalarOp::{Add, Div, Eq, Lt, Max, Min, Mul, Sub};
use crate::ir::{Builder, Function, FunctionKind, Inst, Module, Op, Rewrite, Scalar, ScalarOp, Type, Value, Values};

/// A CPU with fewer lanes goes through each chunk several times, and one with more leaves some idle.
const WIDTH: i32 = 8;
const MAX_CHUNKS: i32 = 256;
/// Totals are combined on one thread, so there must be far fewer than iterations.
const MIN_STEPS: i128 = 16;

pub fn run(module: &mut Module) {
    if module.is_deterministic {
        for kernel in module.functions.values_mut().filter(|function| function.kind == FunctionKind::Kernel) {
            Chunk(kernel.clone()).run(kernel);
            demote::run(kernel);
        }
    }
}

/// A value for each pointer and op that is accumulated.
type Reductions = IndexMap<(Value, ScalarOp), Value>;

/// It has the kernel as it was.
struct Chunk(Function);

impl Rewrite for Chunk {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let mut partials = Reductions::new();
        if inst.op == Op::Parallel && inst.cooperation().is_none() {
            inst.walk(&mut |inst| {
                if let (Op::Accumulate(op), &[pointer, _]) = (inst.op, &inst.operands[..])
                    && b.ty(pointer).scalar().is_float()
                {
                    partials
                        .entry((pointer, op))
                        .or_insert_with(|| b.local(total_type(b, pointer), (MAX_CHUNKS * WIDTH) as u32));
                }
            });
        }
        if partials.is_empty() {
            return self.keep(b, inst);
        }
        let chunks = in_chunks(b, &self.0, &inst, &partials);
        let (zero, end) = (b.index(0), b.scalar_with(Mul, chunks, WIDTH.into()));
        for ((pointer, op), partials) in partials {
            let nothing = b.constant(identity(op, total_type(b, pointer)));
            let body = b.region(&[Type::INDEX, b.ty(nothing)], |b, params| {
                let partial = b.element(partials, &[], params[0]);
                let partial = b.load(partial, 1)[0];
                smallvec![b.scalar(op, &[params[1], partial])]
            });
            Total { pointer, op, value: b.for_loop(zero, end, &[nothing], body)[0] }.publish(b);
        }
    }
}

fn total_type(b: &Builder, pointer: Value) -> Scalar {
    computed_in(b.ty(pointer).scalar())
}

fn divide_up(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let padding = b.scalar_with(Add, divisor, -1);
    let padded = b.scalar(Add, &[dividend, padding]);
    b.scalar(Div, &[padded, divisor])
}

/// Emits the loop that fills `partials`, and gives how many chunks it has.
fn in_chunks(b: &mut Builder, kernel: &Function, parallel: &Inst, partials: &Reductions) -> Value {
    let bounds = &parallel.operands;
    let [width, most] = [WIDTH, MAX_CHUNKS].map(|number| b.number(COUNT, number.into()));
    let mut radices = lengths(b, bounds);
    let row = radices.pop().expect("a parallel loop has an axis");
    radices.push(divide_up(b, row, width));
    let steps = product(b, &radices);
    let share = divide_up(b, steps, most);
    let share = b.scalar_with(Max, share, MIN_STEPS);
    let chunks = divide_up(b, steps, share);
    let (zero, chunks, positions) = (b.index(0), b.cast(chunks, Type::INDEX.scalar()), b.index(WIDTH));

    let each = b.region(&[Type::INDEX; 2], |b, params| {
        let (chunk, position) = (params[0], params[1]);
        let total = |&(pointer, op): &(Value, ScalarOp)| {
            let nothing = b.constant(identity(op, total_type(b, pointer)));
            ((pointer, op), b.cell(nothing))
        };
        let totals: Reductions = partials.keys().map(total).collect();
        let first = b.cast(chunk, COUNT.scalar());
        let first = b.scalar(Mul, &[first, share]);
        let end = b.scalar(Add, &[first, share]);
        let end = b.scalar(Min, &[end, steps]);
        let step = b.region(&[COUNT], |b, step| {
            let mut offsets = digits(b, step[0], &radices);
            let last = offsets.len() - 1;
            offsets[last] = b.scalar(Mul, &[offsets[last], width]);
            let left = b.scalar(Sub, &[row, offsets[last]]);
            let left = b.scalar(Min, &[left, width]);
            let left = b.cast(left, Type::INDEX.scalar());
            let mut indices =
                bounds.iter().step_by(2).zip(offsets).map(|(&start, it)| advance(b, start, it)).collect_vec();
            indices[last] = b.scalar(Add, &[indices[last], position]);
            let iteration = |b: &mut Builder| {
                let mut copies = parallel.free_values().into_iter().map(|value| (value, value)).collect();
                let body = b.import_region(kernel, &parallel.regions[0], &mut copies);
                b.replace_all(&body.params, &indices);
                Privatize(&totals).splice(b, body)
            };
            // Whole steps have a copy of their own, which needs no mask.
            let whole = b.region(&[], |b, _| iteration(b));
            let last = b.region(&[], |b, _| {
                let exists = b.scalar(Lt, &[position, left]);
                b.when(exists, |b| drop(iteration(b)));
                Values::new()
            });
            let is_whole = b.scalar(Eq, &[left, positions]);
            b.if_else(is_whole, whole, last);
            Values::new()
        });
        b.for_loop(first, end, &[], step);

        let place = b.scalar_with(Mul, chunk, WIDTH.into());
        let place = b.scalar(Add, &[place, position]);
        for (&total, &partials) in totals.values().zip(partials.values()) {
            let (total, partial) = (b.load(total, 1), b.element(partials, &[], place));
            b.store(partial, &total);
        }
        Values::new()
    });
    b.parallel(&[(zero, chunks), (zero, positions)], each);
    chunks
}

/// Sends what is accumulated to these cells.
struct Privatize<'a>(&'a Reductions);

impl Rewrite for Privatize<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Accumulate(op) if let Some(&total) = self.0.get(&(inst.operands[0], op)) => {
                let operands = [b.load(total, 1)[0], b.cast(inst.operands[1], b.ty(total).scalar())];
                let new = b.scalar(op, &operands);
                b.store(total, &[new]);
            }
            _ => self.keep(b, inst),
        }
    }
}
