//! Which atomics of a parallel loop may give other results if its iterations run in another order.
//!
//! Invariant: a loop with none of those, and no data race, leaves the same bits however it is scheduled.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Root, Roots};
use crate::ir::{Function, Inst, Op, Region, ScalarOp, Value};

pub struct Hazard<'a> {
    pub atomic: &'a Inst,
    /// It runs only if each of these values from outside the loop is as given. Mostly they say that arrays overlap.
    pub conditions: Vec<(Value, bool)>,
    /// Whether only the threads of one block can meet there.
    pub is_in_block: bool,
}

/// Those of a task's loop.
pub fn hazards(task: &Function) -> Vec<Hazard<'_>> {
    let Some(parallel) = task.parallel_loop() else { return Vec::new() };
    let (roots, mut atomics) = (Roots::of(task), Vec::new());
    gather(&parallel.regions[0], &parallel.free_values().into_iter().collect(), &mut Vec::new(), &mut atomics);

    // Blind updates of integers commute if they are all of one op and type.
    let update = |inst: &Inst| -> Option<(ScalarOp, _)> {
        let (Op::Atomic(op) | Op::Accumulate(op)) = inst.op else { return None };
        let scalar = task.types[inst.operands[0]].scalar();
        (!scalar.is_float() && !roots.observes(inst)).then_some((op, scalar))
    };
    let kinds = atomics.iter().map(|(inst, _)| (roots.accessed(inst), update(inst))).unique().collect_vec();
    let commutes = |inst: &Inst| match (inst.op, update(inst)) {
        (_, None) => false,
        // It is only put off where nothing else meets it.
        (Op::Accumulate(_), _) => true,
        (_, own) => kinds.iter().all(|&(root, other)| other == own || !root.may_overlap(roots.accessed(inst))),
    };
    let hazard = |(atomic, conditions)| Hazard {
        atomic,
        conditions,
        is_in_block: matches!(roots.accessed(atomic), Root::Shared(_)),
    };
    atomics.into_iter().filter(|(inst, _)| !commutes(inst)).map(hazard).collect()
}

type Conditions = Vec<(Value, bool)>;

fn gather<'a>(
    region: &'a Region,
    outer: &FxHashSet<Value>,
    path: &mut Conditions,
    found: &mut Vec<(&'a Inst, Conditions)>,
) {
    for inst in &region.insts {
        found.extend(inst.op.is_atomic().then(|| (inst, path.clone())));
        for (arm, inner) in inst.regions.iter().enumerate() {
            let length = path.len();
            path.extend((inst.op == Op::If && outer.contains(&inst.operands[0])).then(|| (inst.operands[0], arm == 0)));
            gather(inner, outer, path, found);
            path.truncate(length);
        }
    }
}
