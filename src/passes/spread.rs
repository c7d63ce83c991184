//! Makes a serial loop at the top of a kernel parallel, along the axes on which its iterations cannot meet.
//!
//! A simulator written for GPUs often serialises its loops on a CPU, though each walks one of many environments.
//!
//! Invariant: no result changes. An axis is spread only if each array that the loop writes is always subscripted by that
//! axis's counter in one place, so iterations that differ in it share no element. The other axes stay in order, inside.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::analysis::{Definer, Definitions, Place, Root, Roots, Subscript};
use crate::ir::{Effect, Function, FunctionKind, Inst, Op, Region, Type, Value, Values};

/// A loop that is known to be shorter is not worth a task of its own.
const MIN_ITERATIONS: i128 = 32;

pub fn run(kernel: &mut Function) {
    if kernel.kind != FunctionKind::Kernel {
        return;
    }
    let facts = Facts { kernel, definitions: Definitions::of(kernel), roots: Roots::of(kernel) };
    let choices = kernel.body.insts.iter().map(|statement| facts.free_axes(statement)).collect_vec();
    for (statement, counters) in kernel.body.insts.iter_mut().zip(choices).filter(|(_, counters)| !counters.is_empty())
    {
        let (loc, mut bounds) = (statement.loc, Values::new());
        let insts = without_loops(vec![statement.clone()], &counters, &mut bounds);
        let body = Region { params: counters, insts, yields: Values::new() };
        *statement = Inst { op: Op::Parallel, operands: bounds, results: Values::new(), regions: vec![body], loc };
    }
}

/// Puts the body of each loop that has one of `counters` in its place, and gathers its bounds.
fn without_loops(mut insts: Vec<Inst>, counters: &[Value], bounds: &mut Values) -> Vec<Inst> {
    let Some(mut last) = insts.pop_if(|last| !counters.is_empty() && last.op == Op::For) else { return insts };
    let inner = std::mem::take(&mut last.regions[0].insts);
    if last.regions[0].params[0] == counters[0] {
        bounds.extend(last.operands);
        insts.extend(without_loops(inner, &counters[1..], bounds));
    } else {
        last.regions[0].insts = without_loops(inner, counters, bounds);
        insts.push(last);
    }
    insts
}

struct Facts<'a> {
    kernel: &'a Function,
    definitions: Definitions<'a>,
    roots: Roots,
}

impl Facts<'_> {
    /// The counters of the loops that can be spread, outermost first.
    fn free_axes(&self, statement: &Inst) -> Values {
        let nest = self.nest(statement);
        let Some(written) = nest.first().and_then(|_| self.written_places(statement)) else { return Values::new() };
        let outside: FxHashSet<_> = statement.free_values().into_iter().collect();
        let is_free = |level: &&&Inst| {
            let counter = Some(level.regions[0].params[0]);
            let is_owned = |places: &Vec<Place>| {
                let mut axes = places[0].subscripts.iter().enumerate().rev().skip(1);
                axes.any(|(axis, own)| own.base == counter && places.iter().all(|it| it.subscripts[axis] == *own))
            };
            level.operands.iter().all(|bound| outside.contains(bound)) && written.values().all(is_owned)
        };
        let free = nest.iter().filter(is_free).collect_vec();
        let iterations = free.iter().fold(1, |product: i128, level| product.saturating_mul(self.likely_length(level)));
        free.iter().filter(|_| iterations >= MIN_ITERATIONS).map(|level| level.regions[0].params[0]).collect()
    }

    /// The loops that carry nothing, each the last thing in the one before it and the only one with an effect.
    fn nest<'i>(&self, statement: &'i Inst) -> Vec<&'i Inst> {
        let is_plain = |inst: &&Inst| {
            inst.op == Op::For && inst.results.is_empty() && self.kernel.types[inst.operands[0]] == Type::INDEX
        };
        let inner = |outer: &&'i Inst| {
            let (last, ahead) = outer.regions[0].insts.split_last()?;
            Some(last).filter(is_plain).filter(|_| ahead.iter().all(|it| it.op.is_pure() || it.op == Op::Load))
        };
        std::iter::successors(Some(statement).filter(is_plain), inner).collect()
    }

    /// Every access to each root that `statement` writes and does not declare, unless it has other effects.
    fn written_places(&self, statement: &Inst) -> Option<BTreeMap<Root, Vec<Place>>> {
        let (mut written, mut accesses) = (self.roots.written(statement), Vec::new());
        statement.walk(&mut |inst| match inst.op.effect() {
            Effect::Allocates => drop(written.remove(&Root::Local(inst.results[0]))),
            Effect::Reads | Effect::Writes => accesses.push(inst),
            _ => {}
        });
        let mut places: BTreeMap<_, _> = written.iter().map(|&root| (root, Vec::new())).collect();
        for access in accesses {
            let root = self.roots.accessed(access);
            let is_clear = matches!(access.op, Op::Load | Op::Store)
                && written.iter().all(|&other| other == root || !other.may_overlap(root));
            is_clear.then_some(())?;
            if let Some(own) = places.get_mut(&root) {
                own.push(Place::of(&self.definitions, access.operands[0], 0)?);
            }
        }
        places.values().all(|own| !own.is_empty()).then_some(places)
    }

    /// A loop over the whole of an array is taken to be long, and one whose bound comes from data to be short.
    fn likely_length(&self, level: &Inst) -> i128 {
        let [start, end] = [0, 1].map(|bound| Subscript::of(&self.definitions, level.operands[bound]));
        match end.base.and_then(|base| self.definitions.definition(base)) {
            _ if start.base == end.base => i128::from(end.offset) - i128::from(start.offset),
            Some((Op::Extent(_) | Op::Formula(_), _)) => MIN_ITERATIONS,
            _ => 1,
        }
        .max(0)
    }
}
