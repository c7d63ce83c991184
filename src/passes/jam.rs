//! Unrolls and jams a loop that has more running totals than the CPU has registers, as a tile's updates do.
//!
//! Each step of such a loop loads and stores every total. A new loop ahead of it takes a *group* of steps at a time,
//! and finishes with one total before it turns to the next. The old loop takes the steps that are left.
//!
//! Invariant: a step only reads memory, and each total goes through the same ops in the same order, so no result changes.

use qdc_bundle::VectorLevel;
use rustc_hash::FxHashMap;

use super::counting::lengths;
use super::registers;
use crate::ir::ScalarOp::{Add, Div, Mul};
use crate::ir::{Builder, Function, Inst, Op, Region, Rewrite, Type, Value, Values};

/// The steps in a group. What the totals share in each of them takes registers too.
const GROUP: usize = 4;
/// A step with more ops than this has better uses for its time than its totals, and would be slow to compile.
const MAX_STEP_OPS: usize = 256;

pub fn run(function: &mut Function, level: VectorLevel) {
    Jam(level).run(function);
}

struct Jam(VectorLevel);

impl Rewrite for Jam {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        self.descend(b, &mut inst);
        if self.spills(b, &inst)
            && let Some(step) = Step::of(&inst.regions[0])
        {
            inst.operands = step.emit_groups(b, &inst.operands);
        }
        b.push(inst);
    }
}

impl Jam {
    fn spills(&self, b: &Builder, inst: &Inst) -> bool {
        inst.op == Op::For
            && b.ty(inst.operands[0]) == Type::INDEX
            && inst.results.iter().map(|&total| registers::for_type(b.ty(total), self.0)).sum::<u32>()
                > registers::count(self.0)
    }
}

/// The body of a loop, as straight-line code.
struct Step<'a> {
    body: &'a Region,
    origins: FxHashMap<Value, Origin<'a>>,
    /// Of its branches. They are the same in every step, and groups run only if all of them hold.
    conditions: Values,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Counter,
    Total(usize),
    Inst(&'a Inst),
    /// A branch yields it.
    Copy(Value),
}

impl<'a> Step<'a> {
    fn of(body: &'a Region) -> Option<Self> {
        let origins = std::iter::once(Origin::Counter).chain((0..).map(Origin::Total));
        let origins = body.params.iter().copied().zip(origins).collect();
        let mut step = Self { body, origins, conditions: Values::new() };
        step.flatten(body)?;
        (step.origins.len() <= MAX_STEP_OPS && step.has_separate_totals()).then_some(step)
    }

    fn flatten(&mut self, region: &'a Region) -> Option<()> {
        for inst in &region.insts {
            let results = inst.results.iter().copied();
            if inst.op == Op::If && !self.origins.contains_key(&inst.operands[0]) {
                self.conditions.push(inst.operands[0]);
                self.flatten(&inst.regions[0])?;
                self.origins.extend(results.zip(inst.regions[0].yields.iter().copied().map(Origin::Copy)));
            } else if inst.op.is_pure() || matches!(inst.op, Op::Load | Op::MaskedLoad) {
                self.origins.extend(results.map(|result| (result, Origin::Inst(inst))));
            } else {
                return None;
            }
        }
        Some(())
    }

    /// Whether one op updates each total, and no other op reads it.
    fn has_separate_totals(&self) -> bool {
        let reads = |origin: &Origin, total| matches!(origin, Origin::Inst(inst) if inst.operands.contains(total));
        self.body.params[1..].iter().zip(&self.body.yields).all(|(total, &next)| {
            let next = self.original(next);
            self.origins.iter().all(|(&value, origin)| reads(origin, total) == (value == next))
        })
    }

    fn original(&self, value: Value) -> Value {
        if let Some(&Origin::Copy(yielded)) = self.origins.get(&value) { self.original(yielded) } else { value }
    }

    /// Takes the operands of the loop, and gives those with which it runs the steps that are left.
    fn emit_groups(&self, b: &mut Builder, operands: &[Value]) -> Values {
        let (&[start, end], initial) = operands.split_first_chunk().expect("a `for` has bounds");
        let (steps, none) = (lengths(b, &[start, end])[0], b.index(0));
        let groups = b.scalar_with(Div, steps, GROUP as i128);
        let groups = b.cast(groups, Type::INDEX.scalar());
        let groups = self.conditions.iter().fold(groups, |groups, &holds| b.select(holds, groups, none));
        let counter_after = |b: &mut Builder, groups| {
            let steps = b.scalar_with(Mul, groups, GROUP as i128);
            b.scalar(Add, &[start, steps])
        };
        let body = b.region(&[vec![Type::INDEX], b.types_of(initial)].concat(), |b, params| {
            let first = counter_after(b, params[0]);
            let mut group = Group { step: self, first, totals: &params[1..], copies: FxHashMap::default() };
            let finish = |&next: &Value| {
                let total = group.value(b, GROUP - 1, next);
                // LLVM would sort the ops by step again.
                b.effect(Op::Pin, &[total]);
                total
            };
            self.body.yields.iter().map(finish).collect()
        });
        let totals = b.for_loop(none, groups, initial, body);
        [counter_after(b, groups), end].into_iter().chain(totals).collect()
    }
}

/// Emits each op of a group's steps when it is first needed.
struct Group<'a> {
    step: &'a Step<'a>,
    /// The counter and the totals as the group begins.
    first: Value,
    totals: &'a [Value],
    copies: FxHashMap<(usize, Value), Value>,
}

impl Group<'_> {
    /// What `value` is in the step at `position`.
    fn value(&mut self, b: &mut Builder, position: usize, value: Value) -> Value {
        if let Some(&copy) = self.copies.get(&(position, value)) {
            return copy;
        }
        match self.step.origins.get(&value).copied() {
            None => value,
            Some(Origin::Counter) => b.scalar_with(Add, self.first, position as i128),
            Some(Origin::Total(total)) if position == 0 => self.totals[total],
            Some(Origin::Total(total)) => self.value(b, position - 1, self.step.body.yields[total]),
            Some(Origin::Copy(yielded)) => self.value(b, position, yielded),
            Some(Origin::Inst(inst)) => {
                let operands: Values = inst.operands.iter().map(|&operand| self.value(b, position, operand)).collect();
                let copy = Inst { loc: inst.loc, ..b.make(inst.op, &operands, &b.types_of(&inst.results), Vec::new()) };
                self.copies.extend(inst.results.iter().map(|&result| (position, result)).zip(copy.results.clone()));
                b.push(copy);
                self.copies[&(position, value)]
            }
        }
    }
}
