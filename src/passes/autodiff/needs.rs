//! Which of a kernel's own values its adjoint must compute again.
//!
//! Invariant: a scope needs a value only for the sake of what is inside it. So a sum that is squared after a loop is
//! needed by the kernel, but the loop need not remember its every step.

use std::collections::BTreeSet;

use super::chain;
use super::flow::{Graph, Set, carried, deciders, passed};
use super::prepare::is_extremum;
use super::primal::{Primal, written};
use crate::analysis::Root;
use crate::ir::{Effect, Inst, Op, Region, ScalarOp, Value, Values};

/// It has a local if what that holds is needed.
pub struct Needs(Set);

impl Needs {
    pub fn of_kernel(primal: &Primal) -> Self {
        let interim = interim_extrema(primal);
        let seeds = |inst: &Inst| {
            let mut used = used_by_adjoint(primal, inst)?;
            used.extend(inst.results.iter().copied().filter(|result| interim.contains(result)));
            // The winner of an extremum is known by the value that it has left.
            if is_extremum(inst)
                && let Root::Local(local) = primal.roots.accessed(inst)
            {
                used.push(local);
            }
            Some(used)
        };
        Finder::new(primal, seeds).finish(&primal.function.body)
    }

    /// What the adjoint of one iteration needs.
    pub fn of_loop(primal: &Primal, repeat: &Inst) -> Self {
        let mut finder = Finder::new(primal, |inst| used_by_adjoint(primal, inst));
        carried(repeat).into_iter().for_each(|each| finder.inputs.link(each.param, [each.next]));
        finder.finish(&repeat.regions[0])
    }

    /// What it takes to do only the instructions that are `wanted`.
    pub fn to_repeat(primal: &Primal, region: &Region, wanted: impl Fn(&Inst) -> bool) -> Self {
        Finder::new(primal, |inst| wanted(inst).then(|| inst.operands.clone())).finish(region)
    }

    pub fn has(&self, value: Value) -> bool {
        self.0.contains(&value)
    }

    /// Whether `write` is to a local that is needed.
    pub fn has_target(&self, primal: &Primal, write: &Inst) -> bool {
        matches!(primal.roots.accessed(write), Root::Local(local) if self.has(local))
    }
}

/// What is loaded from an array once an extremum may have updated it. A later one must leave that as it is, or the winner
/// so far could no longer be found.
fn interim_extrema(primal: &Primal) -> Set {
    fn visit(primal: &Primal, region: &Region, updated: &mut BTreeSet<Root>, found: &mut Set) {
        for inst in &region.insts {
            // In a loop, one that stands later has run too.
            if inst.op.is_loop() || is_extremum(inst) {
                let is_contest = |it: &Inst| is_extremum(it) && primal.is_differentiated(it);
                inst.walk(&mut |it| updated.extend(is_contest(it).then(|| primal.roots.accessed(it))));
                updated.retain(|root| !matches!(root, Root::Local(_)));
            } else if inst.op == Op::Load && updated.contains(&primal.roots.accessed(inst)) {
                found.extend(inst.results.iter().filter(|&&result| primal.is_active(result)));
            }
            inst.regions.iter().for_each(|inner| visit(primal, inner, updated, found));
        }
    }
    let mut found = Set::default();
    visit(primal, &primal.function.body, &mut BTreeSet::new(), &mut found);
    found
}

/// What each value is computed from.
pub fn inputs(primal: &Primal) -> Graph {
    let mut finder = Finder::new(primal, |_| None);
    finder.region(&primal.function.body);
    finder.inputs
}

/// The values that the adjoint of `inst` reads, if it has one.
fn used_by_adjoint(primal: &Primal, inst: &Inst) -> Option<Values> {
    primal.is_differentiated(inst).then(|| match inst.op {
        Op::Atomic(ScalarOp::Mul | ScalarOp::Min | ScalarOp::Max) => inst.operands.clone(),
        op => match op.effect() {
            Effect::Reads | Effect::Writes => inst.operands[..1].into(),
            Effect::Nested => deciders(inst).into(),
            _ => chain::reads(inst, |operand| primal.is_active(operand)),
        },
    })
}

struct Finder<'a, Seeds> {
    primal: &'a Primal<'a>,
    seeds_of: Seeds,
    seeds: Vec<Value>,
    inputs: Graph,
    /// Those of each `if` and loop that is open.
    deciders: Vec<Value>,
}

impl<'a, Seeds: Fn(&Inst) -> Option<Values>> Finder<'a, Seeds> {
    fn new(primal: &'a Primal, seeds_of: Seeds) -> Self {
        Self { primal, seeds_of, seeds: Vec::new(), inputs: Graph::default(), deciders: Vec::new() }
    }

    fn finish(mut self, region: &Region) -> Needs {
        self.region(region);
        Needs(self.inputs.reach(self.seeds))
    }

    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            if let Some(seeds) = (self.seeds_of)(inst) {
                self.seeds.extend(seeds.iter().chain(&self.deciders));
            }
            let inputs: Values = match inst.op.effect() {
                Effect::Nested => self.nested(inst),
                Effect::Reads | Effect::Writes => self.access(inst),
                _ if inst.op == Op::Element => inst.operands[1..].into(),
                _ if inst.op == Op::Surrogate => inst.operands[..1].into(),
                _ => inst.operands.clone(),
            };
            inst.results.iter().for_each(|&result| self.inputs.link(result, inputs.clone()));
        }
    }

    fn nested(&mut self, inst: &Inst) -> Values {
        passed(inst).into_iter().for_each(|(from, to)| self.inputs.link(to, [from]));
        // A `loop` cannot give a result without taking an initial value for it, even one that its body never reads.
        if inst.op == Op::Loop {
            carried(inst).into_iter().for_each(|each| self.inputs.link(each.result, [each.initial]));
        }
        let outer = self.deciders.len();
        self.deciders.extend(deciders(inst));
        inst.regions.iter().for_each(|region| self.region(region));
        self.deciders.split_off(outer).into()
    }

    fn access(&mut self, inst: &Inst) -> Values {
        let Root::Local(local) = self.primal.roots.accessed(inst) else { return inst.operands[..1].into() };
        if !written(inst).is_empty() {
            self.inputs.link(local, inst.operands.iter().chain(&self.deciders).copied());
        }
        [inst.operands[0], local].into_iter().collect()
    }
}
