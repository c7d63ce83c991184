//! Pools the rounds of a [sum](super::sums) over the many short ranges of its [nest](super::nest).
//!
//! The nest only puts the rounds in a queue, so that vectors are full whatever the ranges' lengths. If a round does
//! nothing unless it passes a test, the queue is sifted first, so that they are full in the costly part too. If the
//! rounds do not fit, the ranges are long, and the nest runs again with each filling vectors by itself.
//!
//! Invariant: which lane a round runs on depends on its own iteration's data alone.

use std::ptr;

use super::control::{as_signs, ballot, mask_of};
use super::nest::{Guard, Nest};
use super::space::{Stretch, first_lanes};
use super::sums::Sum;
use super::widen::Widen;
use crate::ir::ScalarOp::{Add, Lt, Min, Ne, Not, Popcount, Sub};
use crate::ir::{Builder, Inst, Op, Region, Scalar, Type, Value, Values};
use crate::passes::counting::{COUNT, lengths};

/// The rounds that are queued at a time. Most ranges have no more, so that the loop which queues them is predictable.
const STEP: u8 = 16;
const CAPACITY: i32 = 1024;
/// A whole step is written even to a queue that is full.
const ROOM: u32 = CAPACITY as u32 + STEP as u32;

/// The locals that queues are kept in. One nest runs at a time, so all those of a task share them.
#[derive(Default)]
pub struct Columns(Vec<Value>);

impl Columns {
    /// A different one for each of `scalars`.
    fn lend(&mut self, b: &mut Builder, scalars: impl IntoIterator<Item = Scalar>) -> Values {
        let mut lent = Values::new();
        for scalar in scalars {
            let free = self.0.iter().copied().find(|&it| b.ty(it).scalar() == scalar && !lent.contains(&it));
            lent.push(free.unwrap_or_else(|| *self.0.push_mut(b.hoisted(|b| b.local(scalar, ROOM)))));
        }
        lent
    }
}

/// That of one nest.
struct Queue<'s> {
    /// One for each value that is queued.
    columns: Values,
    /// Whether each round passes the sum's guard.
    verdicts: Value,
    /// Points to how many rounds there are.
    length: Value,
    /// Point to the lanes' own parts of the totals.
    parts: &'s [Value],
}

impl Queue<'_> {
    /// Writes `values` at the end, and gives the length with the first `count` of their lanes.
    fn append(&self, b: &mut Builder, values: &[Value], count: Value) -> Value {
        let length = b.load(self.length, 1)[0];
        for (&column, &value) in self.columns.iter().zip(values) {
            let end = b.element(column, &[], length);
            b.store(end, &[value]);
        }
        let count = b.cast(count, Type::INDEX.scalar());
        b.scalar(Add, &[length, count])
    }

    fn read(&self, b: &mut Builder, first: Value, lanes: u8) -> Values {
        self.columns.iter().map(|&column| read(b, column, first, lanes)).collect()
    }

    fn rounds(&self, b: &mut Builder) -> Stretch {
        let bounds = [b.index(0), b.load(self.length, 1)[0]];
        Stretch::between(b, &bounds)
    }
}

fn read(b: &mut Builder, column: Value, first: Value, lanes: u8) -> Value {
    let pointer = b.element(column, &[], first);
    b.value(Op::Load, &[pointer], Type::of(b.ty(column).scalar()).with_lanes(lanes))
}

impl<'a> Widen<'_, 'a> {
    pub(super) fn pool(&mut self, sum: &'a Sum<'a>, nest: &'a Nest<'a>, parts: &[Value]) {
        let scalars = nest.queued.iter().map(|&value| self.source.ty(value)).chain([Type::INDEX]).map(Type::scalar);
        let (mut columns, zero) = (self.run.columns.lend(self.b, scalars), self.b.index(0));
        let verdicts = columns.pop().expect("one was lent for them");
        let queue = Queue { columns, verdicts, length: self.b.cell(zero), parts };
        self.go_down(&nest.path, &mut |this| this.fill(sum, nest, &queue));

        let length = self.b.load(queue.length, 1)[0];
        let fits = self.b.scalar_with(Lt, length, CAPACITY.into());
        self.b.open(&[]);
        self.sift(sum, nest, &queue);
        self.for_queued(sum, nest, &queue, |late, _| late.add_to(parts, sum.body(), nest.late.iter().copied()));
        let pooled = self.b.close(&[]);
        self.b.open(&[]);
        self.go_down(&nest.path, &mut |this| {
            let bounds = this.copies(sum.inst.deciders());
            Stretch::between(this.b, &bounds).for_each_vector(this.b, sum.lanes(), sum.rounds(this.run, parts));
        });
        let apart = self.b.close(&[]);
        self.b.if_else(fits, pooled, apart);
    }

    /// Emits the loops and branches of `path` without their totals, and `innermost` in place of the last.
    fn go_down(&mut self, path: &[&'a Inst], innermost: &mut dyn FnMut(&mut Self)) {
        let &[control, next, ..] = path else { return innermost(self) };
        let deciders = self.copies(control.deciders());
        let region = |region: &'a Region| {
            let counter = &region.params[..usize::from(control.op == Op::For)];
            let copy = self.b.open(&counter.iter().map(|&it| self.source.ty(it)).collect::<Vec<_>>());
            self.bind(counter, &copy);
            // Nothing after it has any effect.
            if let Some(position) = region.insts.iter().position(|it| ptr::eq(it, next)) {
                self.insts(&region.insts[..position]);
                self.go_down(&path[1..], innermost);
            }
            self.b.close(&[])
        };
        let regions = control.regions.iter().map(region).collect();
        self.b.emit(control.op, &deciders, &[], regions);
    }

    fn fill(&mut self, sum: &'a Sum<'a>, nest: &'a Nest<'a>, queue: &Queue) {
        let bounds = self.copies(sum.inst.deciders());
        let rounds = lengths(self.b, &bounds)[0];
        let mut steps = |b: &mut Builder| {
            let step = b.region(&[Type::INDEX, COUNT], |b, state| {
                let (first, left) = (state[0], state[1]);
                let taken = b.scalar_with(Min, left, STEP.into());
                let mask = Some(first_lanes(b, taken, STEP));
                let mut early = Widen { b, source: &sum.source, sums: None, run: self.run, lanes: STEP, mask };
                early.bind(&sum.body().params[..1], &[first]);
                early.insts(nest.early.iter().copied());
                let values = early.all_lanes(&nest.queued);
                let length = queue.append(b, &values, taken);
                let length = b.scalar_with(Min, length, CAPACITY.into());
                b.store(queue.length, &[length]);
                let next = [b.scalar_with(Add, first, STEP.into()), b.scalar_with(Sub, left, STEP.into())];
                [b.scalar(Lt, &[taken, left])].into_iter().chain(next).collect()
            });
            b.do_while(&[bounds[0], rounds], step);
        };
        // Whether a range is empty is hard to predict, and a step with no lane is harmless if all its loads have masks.
        let is_harmless = |it: &&Inst| it.op.is_pure() || sum.source.is_dense_access(it);
        if nest.early.iter().all(is_harmless) {
            return steps(self.b);
        }
        let has_rounds = self.b.scalar_with(Ne, rounds, 0);
        self.b.when(has_rounds, steps);
    }

    /// Leaves the rounds that pass the sum's guard, if it has one.
    fn sift(&mut self, sum: &'a Sum<'a>, nest: &'a Nest<'a>, queue: &Queue) {
        let (body, totals, lanes) = (sum.body(), &sum.body().params[1..], sum.lanes());
        let Some(guard) = Guard::of(body, totals) else { return };
        // In one loop, each vector's loads would wait to learn where the one before it stores.
        self.for_queued(sum, nest, queue, |late, first| {
            late.bind_totals(queue.parts, body);
            late.insts(nest.late[..nest.late.len() - 1].iter().copied());
            let passes = late.passes(&guard, totals);
            let (verdict, place) = (as_signs(late.b, passes), late.b.element(queue.verdicts, &[], first));
            late.b.store(place, &[verdict]);
        });
        let (rounds, none) = (queue.rounds(self.b), self.b.index(0));
        self.b.store(queue.length, &[none]);
        rounds.for_each_vector(self.b, lanes, |b, first, _| {
            let (verdict, rounds) = (read(b, queue.verdicts, first[0], lanes), queue.read(b, first[0], lanes));
            let passes = mask_of(b, verdict);
            let kept: Values = rounds.iter().map(|&all| b.value(Op::Compress, &[all, passes], b.ty(all))).collect();
            let bits = ballot(b, passes);
            let count = b.scalar(Popcount, &[bits]);
            let length = queue.append(b, &kept, count);
            b.store(queue.length, &[length]);
        });
    }

    /// Emits `body` for each vector of rounds, with the position of its first.
    fn for_queued(&mut self, sum: &Sum, nest: &'a Nest<'a>, queue: &Queue, body: impl Fn(&mut Widen<'_, 'a>, Value)) {
        let lanes = sum.lanes();
        let mut vector = |b: &mut Builder, first: &[Value], mask| {
            let rounds = queue.read(b, first[0], lanes);
            let mut late = Widen { b, source: &nest.source, sums: None, run: self.run, lanes, mask };
            late.bind(&nest.queued, &rounds);
            body(&mut late, first[0]);
        };
        let rest = queue.rounds(self.b).for_each_whole_vector(self.b, lanes, |b, first| vector(b, first, None));
        rest.for_each_vector(self.b, lanes, vector);
    }

    /// The active lanes that get past `guard`, and past those that are within it.
    fn passes(&mut self, guard: &Guard<'a>, totals: &[Value]) -> Value {
        let (condition, arm) = (self.lanes(guard.branch.operands[0]), &guard.branch.regions[guard.arm]);
        let takes = if guard.arm == 0 { condition } else { self.b.scalar(Not, &[condition]) };
        let mask = self.active_among(takes);
        let Some(inner) = Guard::of(arm, totals) else { return mask };
        self.if_any(mask, |this| {
            this.insts(&arm.insts[..arm.insts.len() - 1]);
            Values::from_elem(this.passes(&inner, totals), 1)
        })[0]
    }
}
