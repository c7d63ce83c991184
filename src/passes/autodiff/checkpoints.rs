//! Visits the steps of a loop backwards, in a fixed number of slots, by binomial checkpointing (Griewank, 1992).
//!
//! With `s` slots, and no step run more than `r` times, `(s + r)! / (s! r!)` steps can be reversed. The spacing is
//! chosen at run time from the steps that are left. So a short loop stores every step, a long one runs some again, and
//! none can run out of room.
//!
//! Invariant: the slots are a stack of states in the order of their steps, and the first is that of step 0.

use super::emitter::copy_components;
use crate::ir::ScalarOp::{Add, Div, Eq, Lt, Max, Min, Mul, Sub};
use crate::ir::{Builder, Scalar, Type, Value, Values};

/// With fewer, the steps of a long loop would be run too often.
pub const MIN_SLOTS: u64 = 8;

/// How many to use, given the bytes for them all and those of one state.
pub fn slots(budget: u32, state_bytes: u64, known_steps: Option<i128>) -> u32 {
    let affordable = (u64::from(budget) / (state_bytes + 4)).max(MIN_SLOTS);
    known_steps.map_or(affordable.into(), |steps| steps.clamp(1, affordable.into())) as u32
}

/// The loop. Its state is some values, and the contents of some locals.
pub trait Steps {
    fn b(&mut self) -> &mut Builder;
    /// Runs one step, and gives the values that the next starts with.
    fn advance(&mut self, step: Value, values: &[Value]) -> Values;
    fn reverse(&mut self, step: Value, values: &[Value]);
}

pub struct Checkpoints {
    slots: u32,
    /// A local for the step of each slot, then one for each value.
    columns: Values,
    /// Each local of the state, with the one that holds its copies.
    locals: Vec<(Value, Value)>,
}

impl Checkpoints {
    pub fn new(b: &mut Builder, slots: u32, steps: Value, values: &[Value], locals: &[Value]) -> Self {
        let columns = [steps].iter().chain(values).map(|&value| b.local(b.ty(value).scalar(), slots)).collect();
        let with_copies = |&local: &Value| (local, b.local(b.ty(local).scalar(), slots * width(b, local)));
        Self { slots, columns, locals: locals.iter().map(with_copies).collect() }
    }

    /// Reverses each of `steps`, given the `initial` values.
    pub fn unwind(&self, repeat: &mut impl Steps, steps: Value, initial: &[Value]) {
        let b = repeat.b();
        let (bottom, first) = (b.index(0), b.number(b.ty(steps), 0));
        let has_steps = b.scalar(Lt, &[first, steps]);
        b.open(&[]);
        self.save(b, bottom, &[&[first], initial].concat());

        let [end, top] = b.open(&[b.ty(steps), Type::INDEX])[..] else { unreachable!("it has two parameters") };
        let last = b.scalar_with(Sub, end, 1);
        let state = [&[top], &self.restore(b, top)[..]].concat();
        let is_behind = b.scalar(Lt, &[state[1], last]);
        b.open(&[]);
        let reached = self.descend(repeat, &state, last);
        let b = repeat.b();
        let descent = b.close(&reached);
        // A slot is done with when its own step is reversed.
        let popped = b.scalar_with(Sub, top, 1);
        let state = b.if_then(is_behind, descent, &[&[popped], &state[1..]].concat());
        repeat.reverse(last, &state[2..]);
        let b = repeat.b();
        let again = b.scalar(Lt, &[first, last]);
        let body = b.close(&[again, last, state[0]]);

        b.do_while(&[steps, bottom], body);
        let then = b.close(&[]);
        b.if_then(has_steps, then, &[]);
    }

    /// Runs on to the step `last`, and saves states on the way. `state` has the top slot, a step and its values.
    fn descend(&self, repeat: &mut impl Steps, state: &[Value], last: Value) -> Values {
        let b = repeat.b();
        let current = b.open(&b.types_of(state));
        let (top, step, values) = (current[0], current[1], &current[2..]);
        let (slots, ahead) = (b.index(self.slots as i32), b.scalar(Sub, &[last, step]));
        let free = b.scalar(Sub, &[slots, top]);
        let stride = stride(b, ahead, free);
        let target = b.scalar(Add, &[step, stride]);

        let params = b.open(&b.types_of(&current[1..]));
        let next = repeat.advance(params[0], &params[1..]);
        let b = repeat.b();
        let body = b.close(&next);
        let reached = [&[target], &b.for_loop(step, target, values, body)[..]].concat();

        let again = b.scalar(Lt, &[target, last]);
        let saved = b.region(&[], |b, _| {
            let above = b.scalar_with(Add, top, 1);
            self.save(b, above, &reached);
            Values::from_elem(above, 1)
        });
        let top = b.if_then(again, saved, &[top])[0];
        let body = b.close(&[&[again, top], &reached[..]].concat());
        b.do_while(state, body)
    }

    /// `state` has a step and its values.
    fn save(&self, b: &mut Builder, slot: Value, state: &[Value]) {
        for (&column, &value) in self.columns.iter().zip(state) {
            let pointer = b.element(column, &[], slot);
            b.store(pointer, &[value]);
        }
        self.for_each_local(b, slot, copy_components);
    }

    fn restore(&self, b: &mut Builder, slot: Value) -> Values {
        self.for_each_local(b, slot, |b, own, copy, width| copy_components(b, copy, own, width));
        let load = |&column: &Value| {
            let pointer = b.element(column, &[], slot);
            b.load(pointer, 1)[0]
        };
        self.columns.iter().map(load).collect()
    }

    fn for_each_local(&self, b: &mut Builder, slot: Value, visit: fn(&mut Builder, Position, Position, u32)) {
        for &(local, copies) in &self.locals {
            let width = width(b, local);
            let (own, copy) = (b.index(0), b.scalar_with(Mul, slot, width.into()));
            visit(b, (local, own), (copies, copy), width);
        }
    }
}

/// A local, and a component of it.
type Position = (Value, Value);

fn width(b: &Builder, local: Value) -> u32 {
    b.ty(local).as_buffer().expect("a local is a buffer").width
}

/// How far to run before the next checkpoint, from 1 to `ahead`. `slots` counts the one that the run starts from.
fn stride(b: &mut Builder, ahead: Value, slots: Value) -> Value {
    let ty = b.ty(ahead);
    let (one, room) = (b.number(ty, 1), b.cast(slots, ty.scalar()));
    let is_crowded = b.scalar(Lt, &[room, ahead]);
    let spaced = b.region(&[], |b, _| {
        let is_full = b.scalar(Eq, &[room, one]);
        let best = b.region(&[], |b, _| {
            let [ahead_real, slots] = [ahead, slots].map(|count| b.cast(count, Scalar::F32));
            let best = binomial_stride(b, ahead_real, slots);
            let best = b.cast(best, ty.scalar());
            let best = b.scalar(Max, &[best, one]);
            Values::from_elem(b.scalar(Min, &[best, ahead]), 1)
        });
        b.if_else(is_full, (&[ahead][..]).into(), best)
    });
    b.if_then(is_crowded, spaced, &[one])[0]
}

/// The stride that runs the fewest steps again. It is worked out in floats, whose rounding only makes it less than best.
fn binomial_stride(b: &mut Builder, ahead: Value, slots: Value) -> Value {
    let (steps, one) = (b.scalar_with(Add, ahead, 1), b.number(b.ty(ahead), 1));
    // The repetitions, then the steps that can be reversed with two fewer, with one fewer, and with as many.
    let initial = [one, one, one, b.scalar_with(Add, slots, 1)];
    let body = b.region(&b.types_of(&initial), |b, state| {
        let repeats = b.scalar_with(Add, state[0], 1);
        let sum = b.scalar(Add, &[slots, repeats]);
        let product = b.scalar(Mul, &[state[3], sum]);
        let reach = b.scalar(Div, &[product, repeats]);
        [b.scalar(Lt, &[reach, steps]), repeats, state[2], state[3], reach].into_iter().collect()
    });
    let found = b.do_while(&initial, body);
    let with_one_slot_less = b.scalar(Sub, &[found[3], found[2]]);
    let least = b.scalar(Sub, &[steps, with_one_slot_less]);
    b.scalar(Max, &[least, found[1]])
}
