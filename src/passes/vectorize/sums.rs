//! Runs an inner loop on lanes, where its iteration has only one to itself and the loop does nothing but sum.
//!
//! Each lane keeps totals of its own, which are combined at the end. So floats are regrouped, if the mode allows.
//!
//! Invariant: such a loop has no effect, and nothing in it but the totals' own updates looks at them.

use rustc_hash::FxHashMap;

use super::nest::Nest;
use super::profit::{Gain, Gains};
use super::source::{Facts, Source};
use super::space::Stretch;
use super::widen::{Run, Widen};
use crate::analysis::{Definer, Definitions, Shape};
use crate::ir::ScalarOp::{Add, Le, Max, Min, MulAdd, Sub};
use crate::ir::{Builder, Effect, Inst, Op, Region, Scalar, ScalarOp, Type, Value, Values};
use crate::passes::totals::identity;
use crate::passes::{FloatMode, registers};

/// A shorter loop is over before the lanes' totals could be combined.
const MIN_LENGTH: i128 = 8;
/// A length that is capped, as by the capacity of a cell, is usually far below its cap.
const MIN_CAP: i128 = 32;

/// By the first result of the outermost loop of each.
#[derive(Default)]
pub struct Sums<'a>(pub FxHashMap<Value, Sum<'a>>);

pub struct Sum<'a> {
    /// A `for` with no loop in it.
    pub inst: &'a Inst,
    /// With the lanes along it.
    pub source: Source<'a>,
    /// For each total, what combines its parts.
    ops: Vec<ScalarOp>,
    /// The loops around it, if their rounds share vectors.
    pub nest: Option<Nest<'a>>,
    gain: Gain,
}

impl<'a> Sums<'a> {
    pub fn of(facts: &'a Facts<'a>) -> Self {
        let mut sums = Self::default();
        sums.search(facts, &facts.parallel.regions[0], &mut Vec::new());
        sums
    }

    pub fn gains(&self) -> Gains {
        self.0.values().map(|sum| (sum.inst.results[0], sum.gain)).collect()
    }

    fn search(&mut self, facts: &'a Facts<'a>, region: &'a Region, around: &mut Vec<&'a Inst>) {
        for inst in region.insts.iter().filter(|inst| !inst.regions.is_empty()) {
            around.push(inst);
            match Sum::of(facts, around) {
                Some(sum) => _ = self.0.insert(sum.nest.as_ref().map_or(inst, Nest::outermost).results[0], sum),
                None => inst.regions.iter().for_each(|inner| self.search(facts, inner, around)),
            }
            around.pop();
        }
    }
}

impl<'a> Sum<'a> {
    /// `path` leads from the body of the parallel loop to the candidate.
    fn of(facts: &'a Facts<'a>, path: &[&'a Inst]) -> Option<Self> {
        let inst = *path.last().filter(|inst| inst.op == Op::For && !inst.results.is_empty())?;
        let body = &inst.regions[0];
        if is_short(&facts.definitions, inst.deciders())
            || facts.task.types[body.params[0]] != Type::INDEX
            || body.any(&mut |it| it.op.is_loop())
        {
            return None;
        }
        let ops = updates(body).filter(|_| only_reads(inst))?;
        let may_regroup = |(op, &total): (&ScalarOp, &Value)| {
            let scalar = facts.task.types[total].scalar();
            // An `f16` total would stop growing at another point.
            (facts.floats == FloatMode::Fast || !scalar.is_float())
                && scalar != Scalar::F16
                && op.identity(scalar).is_some()
        };
        ops.iter().zip(&inst.results).all(may_regroup).then_some(())?;
        let totals = body.params[1..].iter().map(|&total| (total, Shape::Varying));
        let source = facts.inner(body, totals.chain([(body.params[0], Shape::Strided(1))]));
        let nest = Nest::of(&source, path);
        Some(Self { inst, gain: Gain::of(&source, body, nest.is_some())?, nest, source, ops })
    }

    pub fn body(&self) -> &'a Region {
        &self.inst.regions[0]
    }

    pub fn lanes(&self) -> u8 {
        registers::lanes(self.source.facts.level)
    }

    /// A pointer to the lanes' own parts of each total.
    pub fn start(&self, b: &mut Builder) -> Values {
        let start = |(&op, &total): (&ScalarOp, &Value)| {
            let scalar = self.source.ty(total).scalar();
            let (local, nothing) =
                (b.local(scalar, self.lanes().into()), b.repeated(identity(op, scalar), self.lanes()));
            let parts = b.component(local, 0);
            b.store(parts, &[nothing]);
            parts
        };
        self.ops.iter().zip(&self.inst.results).map(start).collect()
    }

    /// What emits a vector of rounds, given the counter of the first and the lanes that are active.
    pub fn rounds(&'a self, run: &mut Run, parts: &[Value]) -> impl FnMut(&mut Builder, &[Value], Option<Value>) {
        move |b, counter, mask| {
            let mut inner = Widen { b, source: &self.source, sums: None, run, lanes: self.lanes(), mask };
            inner.bind(&self.body().params[..1], counter);
            inner.add_to(parts, self.body(), &self.body().insts);
        }
    }

    pub fn finish(&self, b: &mut Builder, parts: &[Value], initial: &[Value]) -> Values {
        let finish = |(&op, &parts, &initial): (&ScalarOp, &Value, &Value)| {
            let parts = b.value(Op::Load, &[parts], b.ty(initial).with_lanes(self.lanes()));
            let total = b.reduce(op, parts);
            b.scalar(op, &[initial, total])
        };
        itertools::izip!(&self.ops, parts, initial).map(finish).collect()
    }
}

fn is_short(definitions: &Definitions, bounds: &[Value]) -> bool {
    let is_low_cap = |&cap: &Value| definitions.known_length(&[bounds[0], cap]).is_some_and(|most| most < MIN_CAP);
    match definitions.definition(bounds[1]) {
        Some((Op::Scalar(Min), ends)) => ends.iter().any(is_low_cap),
        _ => definitions.known_length(bounds).is_some_and(|length| length < MIN_LENGTH),
    }
}

pub fn only_reads(inst: &Inst) -> bool {
    !inst.holds(|op| !matches!(op.effect(), Effect::Pure | Effect::Reads | Effect::Nested))
}

/// The op that updates each value that a loop's `body` carries, if they are all totals.
fn updates(body: &Region) -> Option<Vec<ScalarOp>> {
    let mut totals =
        Totals { versions: body.params[1..].iter().copied().zip(0..).collect(), ops: FxHashMap::default() };
    totals.follow(body)?;
    let op = |(next, total)| totals.ops.get(&total).copied().filter(|_| totals.versions.get(next) == Some(&total));
    body.yields.iter().zip(0..).map(op).collect()
}

struct Totals {
    /// The values that are a total so far, and which.
    versions: FxHashMap<Value, usize>,
    ops: FxHashMap<usize, ScalarOp>,
}

impl Totals {
    /// Fails at any other use of a total.
    fn follow(&mut self, region: &Region) -> Option<()> {
        for inst in &region.insts {
            let used: Vec<_> = inst.operands.iter().map(|operand| self.versions.get(operand).copied()).collect();
            match (inst.op, &used[..]) {
                (Op::If, [None]) => {
                    inst.regions.iter().try_for_each(|arm| self.follow(arm))?;
                    for (position, &result) in inst.results.iter().enumerate() {
                        let arms = [0, 1].map(|arm| self.versions.get(&inst.regions[arm].yields[position]).copied());
                        (arms[0] == arms[1]).then_some(())?;
                        self.versions.extend(arms[0].map(|total| (result, total)));
                    }
                }
                _ if used.iter().all(Option::is_none) => {}
                (Op::Select, &[None, Some(total), other]) if other == Some(total) => {
                    self.versions.insert(inst.results[0], total);
                }
                (Op::Scalar(op @ (Add | Min | Max)), &[Some(total), None] | &[None, Some(total)]) => {
                    self.update(total, op, inst)?;
                }
                (Op::Scalar(Sub), &[Some(total), None]) | (Op::Scalar(MulAdd), &[None, None, Some(total)]) => {
                    self.update(total, Add, inst)?;
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn update(&mut self, total: usize, op: ScalarOp, inst: &Inst) -> Option<()> {
        self.versions.insert(inst.results[0], total);
        (*self.ops.entry(total).or_insert(op) == op).then_some(())
    }
}

impl<'a> Widen<'_, 'a> {
    /// Stands for `outermost`, on a single lane.
    pub(super) fn sum(&mut self, sum: &'a Sum<'a>, outermost: &'a Inst) -> Values {
        let operands = self.copies(&outermost.operands);
        let (bounds, initial) = operands.split_at(2);
        if let Some(nest) = &sum.nest {
            let parts = sum.start(self.b);
            self.pool(sum, nest, &parts);
            return sum.finish(self.b, &parts, initial);
        }
        let stretch = Stretch::between(self.b, bounds);
        let least = self.b.number(self.b.ty(stretch.length), MIN_LENGTH);
        let is_long = self.b.scalar(Le, &[least, stretch.length]);
        let on_lanes = self.b.region(&[], |b, _| {
            let (parts, lanes) = (sum.start(b), sum.lanes());
            let mut round = sum.rounds(self.run, &parts);
            let rest = stretch.for_each_whole_vector(b, lanes, |b, counter| round(b, counter, None));
            rest.for_each_vector(b, lanes, round);
            sum.finish(b, &parts, initial)
        });
        self.b.open(&[]);
        let results = self.coherent(outermost);
        let in_order = self.b.close(&results);
        self.b.if_else(is_long, on_lanes, in_order)
    }

    /// Emits `insts`, which are of a sum's `body`, on the lanes' own `parts` of its totals.
    pub(super) fn add_to(&mut self, parts: &[Value], body: &'a Region, insts: impl IntoIterator<Item = &'a Inst>) {
        let before = self.bind_totals(parts, body);
        self.insts(insts);
        for ((&part, before), after) in parts.iter().zip(before).zip(self.all_lanes(&body.yields)) {
            let new = self.blend(after, before);
            self.b.store(part, &[new]);
        }
    }

    pub(super) fn bind_totals(&mut self, parts: &[Value], body: &Region) -> Values {
        let load = |(&part, &total): (&Value, &Value)| self.b.value(Op::Load, &[part], self.type_of_copy(total));
        let loaded: Values = parts.iter().zip(&body.params[1..]).map(load).collect();
        self.bind(&body.params[1..], &loaded);
        loaded
    }
}
