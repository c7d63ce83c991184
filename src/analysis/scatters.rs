//! The arrays that a parallel loop only adds to, at places of its own choosing.
//!
//! Invariant: if such an array overlaps no other, its updates may go to copies of it that are summed afterwards.

use std::collections::{BTreeMap, BTreeSet};

use super::{Definitions, Root, Roots, frequencies};
use crate::ir::{Effect, Function, Op, ScalarOp};

/// For each of them, about how many scalars one iteration updates.
pub type Scatters = BTreeMap<Root, f64>;

/// Those of a task. Copies regroup a sum, so they hold floats only if it `may_round` otherwise.
pub fn scatters(task: &Function, may_round: bool) -> Scatters {
    let is_plain = task.parallel_loop().is_some_and(|it| it.cooperation().is_none());
    if !is_plain || task.body.has_stops() || !task.body.any(&mut |inst| inst.op == Op::Atomic(ScalarOp::Add)) {
        return Scatters::new();
    }
    let (roots, mut found, mut seen) = (Roots::of(task), Scatters::new(), BTreeSet::new());
    frequencies(&Definitions::of(task), &task.body, &mut |inst, times| {
        if !matches!(inst.op.effect(), Effect::Reads | Effect::Writes) {
            return;
        }
        let (root, scalar) = (roots.accessed(inst), task.types[inst.operands[0]].scalar());
        let can_copy =
            matches!(root, Root::Param(_) | Root::Field(_)) && scalar.bits() >= 32 && (may_round || !scalar.is_float());
        match inst.op {
            Op::Atomic(ScalarOp::Add) if can_copy && !roots.observes(inst) => {
                *found.entry(root).or_default() += times * inst.moved() as f64;
            }
            Op::Accumulate(ScalarOp::Add) => {}
            _ => _ = seen.insert(root),
        }
    });
    found.retain(|root, _| !seen.contains(root));
    found
}
