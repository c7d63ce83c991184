//! Finds the loops around a [sum](super::sums) that only supply it with ranges, as a search of neighbouring cells has.
//!
//! Invariant: a nest has no effect and only hands its totals on, so a round gives the same whenever it runs.

use std::collections::BTreeSet;
use std::ptr;

use super::source::{Pattern, Source};
use super::sums::only_reads;
use crate::analysis::{Definer, Shape, trips};
use crate::ir::{Inst, Op, Region, Value};
use crate::passes::registers;

/// With fewer ranges, or more values to a round, a [queue](super::queue) costs more than it saves.
const MIN_RANGES: f64 = 8.0;
const MAX_QUEUED: usize = 8;

pub struct Nest<'a> {
    /// The loops and branches, from the outermost loop to the sum.
    pub path: Vec<&'a Inst>,
    /// What the sum's body does before a round is queued: its dense loads, which would be gathers afterwards.
    pub early: Vec<&'a Inst>,
    pub late: Vec<&'a Inst>,
    /// What a round's late part takes from its early one, and from the nest.
    pub queued: Vec<Value>,
    /// With the lanes along the queue.
    pub source: Source<'a>,
}

impl<'a> Nest<'a> {
    /// `path` leads to the sum, along which `source` has its lanes.
    pub fn of(source: &Source<'a>, path: &[&'a Inst]) -> Option<Self> {
        let (definitions, sum) = (&source.facts.definitions, path[path.len() - 1]);
        let path = handing_on(path)?;
        let body = &sum.regions[0];
        let ranges: f64 =
            path[..path.len() - 1].iter().filter(|it| it.op == Op::For).map(|it| trips(definitions, it)).product();
        let gathers = body.any(&mut |it| it.op == Op::Load && source.pattern(it) == Pattern::Scattered);
        let is_worthwhile = ranges >= MIN_RANGES
            && definitions.known_length(sum.deciders()).is_none()
            && (gathers || Guard::of(body, &body.params[1..]).is_some());
        is_worthwhile.then_some(())?;

        let has_masks = registers::has_masks(source.facts.level);
        let is_early = |it: &Inst| has_masks && source.is_dense_access(it);
        let (late, taken) = slice(body.insts.iter().filter(|it| !is_early(it)), &body.yields);
        let invariant = path[0].free_values();
        let mut queued = taken;
        queued.retain(|value| !invariant.contains(value) && !body.params[1..].contains(value));
        let fits = (1..=MAX_QUEUED).contains(&queued.len()) && queued.iter().all(|&it| source.ty(it).is_number());
        fits.then_some(())?;
        let varying = queued.iter().chain(&body.params[1..]).map(|&value| (value, Shape::Varying));
        let source = source.facts.inner(body, varying);
        Some(Self { path: path.into(), early: slice(body.insts.iter(), &queued).0, late, queued, source })
    }

    pub fn outermost(&self) -> &'a Inst {
        self.path[0]
    }
}

/// The longest end of `path` that starts with a loop, and does nothing with the totals of its last but hand them on.
fn handing_on<'p, 'a>(path: &'p [&'a Inst]) -> Option<&'p [&'a Inst]> {
    let (mut latest, mut outermost) = (path[path.len() - 1], None);
    for (depth, &[outer, inner]) in path.array_windows().enumerate().rev() {
        let totals = &latest.operands[2..];
        let is_apart = |it: &Inst| {
            let mut uses = Vec::new();
            it.regions.iter().for_each(|region| region.insts.iter().for_each(|it| uses.extend(it.free_values())));
            uses.extend(it.regions.iter().flat_map(|region| &region.yields));
            uses.extend(if ptr::eq(it, latest) { it.deciders() } else { &it.operands });
            !uses.iter().any(|value| totals.contains(value) || inner.results.contains(value))
        };
        let hands_on = |region: &Region| {
            let is_home = region.insts.iter().any(|it| ptr::eq(it, inner));
            // The arms of a branch on the way have been looked into already.
            let is_on_the_way = |it: &Inst| ptr::eq(it, inner) && it.op == Op::If && !totals.contains(&it.operands[0]);
            region.insts.iter().all(|it| is_on_the_way(it) || is_apart(it))
                && region.yields[..] == *if is_home { &inner.results } else { totals }
        };
        let carries = match outer.op {
            Op::For => outer.regions[0].params[1..] == *totals,
            op => op == Op::If,
        };
        if !carries || !only_reads(outer) || !outer.regions.iter().all(hands_on) {
            break;
        }
        if outer.op == Op::For {
            (latest, outermost) = (outer, Some(depth));
        }
    }
    Some(&path[outermost?..])
}

/// Those of `insts` that `wanted` values need, and the values that they take from elsewhere.
fn slice<'a>(insts: impl DoubleEndedIterator<Item = &'a Inst>, wanted: &[Value]) -> (Vec<&'a Inst>, Vec<Value>) {
    let (mut needed, mut kept) = (wanted.iter().copied().collect::<BTreeSet<_>>(), Vec::new());
    for inst in insts.rev() {
        if inst.results.iter().filter(|result| needed.remove(result)).count() > 0 {
            needed.extend(inst.free_values());
            kept.push(inst);
        }
    }
    kept.reverse();
    (kept, needed.into_iter().collect())
}

/// A branch that ends a region, and outside one arm of which the region leaves the totals as they were.
pub struct Guard<'a> {
    pub branch: &'a Inst,
    pub arm: usize,
}

impl<'a> Guard<'a> {
    pub fn of(region: &'a Region, totals: &[Value]) -> Option<Self> {
        let branch = region.insts.last().filter(|it| it.op == Op::If && it.results == region.yields)?;
        let idle = branch.regions.iter().position(|arm| arm.yields[..] == *totals)?;
        Some(Self { branch, arm: 1 - idle })
    }
}
