//! The arrays of which each iteration of a parallel loop has a *slab* to itself: all that follows the first subscript.
//!
//! Invariant: if such an array overlaps no other, no iteration touches another's slab.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::cost::USUAL_TRIPS;
use super::{Definer, Definitions, Root, Roots, Subscript, frequencies, trips};
use crate::ir::{Effect, Function, Inst, Op, Region, Value};

pub struct Slab {
    pub buffer: Value,
    pub is_written: bool,
    /// About how many scalars one iteration loads and stores.
    pub traffic: f64,
    /// A guess at the length of its axes: the most rounds of a loop that counts along one.
    pub side: f64,
}

/// Whether the loop of `task` has one axis, and goes through what follows its index in a loop of its own.
pub fn may_have_slabs(task: &Function) -> bool {
    task.parallel_loop().map(|it| &it.regions[0]).is_some_and(|body| {
        let mut is_own = |it: &Inst| it.op == Op::Element && starts_with_index(body, &it.operands);
        body.params.len() == 1 && body.any(&mut |it| it.op.is_loop() && it.regions[0].any(&mut is_own))
    })
}

/// `element` has a buffer, its indices and a component.
fn starts_with_index(body: &Region, element: &[Value]) -> bool {
    element.len() > 3 && element[1] == body.params[0]
}

/// Those of a task that [may have any](may_have_slabs).
pub fn slabs(task: &Function) -> BTreeMap<Root, Slab> {
    let body = &task.parallel_loop().expect("the task is parallel").regions[0];
    let is_own = |element: &[Value]| starts_with_index(body, element);
    let (definitions, roots) = (Definitions::of(task), Roots::of(task));
    let (mut found, mut shared) = (BTreeMap::new(), BTreeSet::new());
    let mut rounds = FxHashMap::default();
    frequencies(&definitions, body, &mut |inst, times| {
        if inst.op == Op::For {
            rounds.insert(inst.regions[0].params[0], trips(&definitions, inst));
        }
        if !matches!(inst.op.effect(), Effect::Reads | Effect::Writes) {
            return;
        }
        let root = roots.accessed(inst);
        match definitions.definition(inst.operands[0]) {
            Some((Op::Element, operands)) if is_own(operands) && matches!(inst.op, Op::Load | Op::Store) => {
                let untouched = Slab { buffer: operands[0], is_written: false, traffic: 0.0, side: USUAL_TRIPS };
                let slab = found.entry(root).or_insert(untouched);
                let counted = operands[2..].iter().filter_map(|&it| rounds.get(&Subscript::of(&definitions, it).base?));
                slab.side = counted.copied().fold(slab.side, f64::max);
                slab.is_written |= inst.op == Op::Store;
                slab.traffic += times * inst.moved() as f64;
            }
            _ => _ = shared.insert(root),
        }
    });
    found.retain(|root, _| !shared.contains(root));
    found
}
