//! Turns an atomic into a load and a store where no other iteration can race with it.
//!
//! That is so outside parallel loops, on an iteration's own locals, and on elements that an iteration owns: those
//! whose indices differ for every iteration, alike in every atomic on that buffer. Atomics on other arguments could
//! still reach the same memory, so a test at run time keeps the atomic for when they overlap.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::overlap::{Buffers, MAX_RIVALS};
use crate::analysis::{Definitions, Place, Root, Roots, Subscript};
use crate::ir::{Builder, Function, FunctionKind, Inst, Op, Rewrite, ScalarOp, Value, Values};

pub fn run(function: &mut Function) {
    run_on(function, |_| true);
}

/// Leaves alone each buffer in a statement on which no atomic is `wanted`.
pub fn run_on(function: &mut Function, wanted: impl Fn(&Inst) -> bool) {
    let (definitions, roots) = (Definitions::of(function), Roots::of(function));
    let mut rivals = FxHashMap::default();
    for inst in function.statements() {
        let mut atomics = BTreeMap::<Root, Vec<&Inst>>::new();
        inst.walk(&mut |inst| {
            if inst.op.is_atomic() {
                atomics.entry(roots.accessed(inst)).or_default().push(inst);
            }
        });
        for (&root, updates) in atomics.iter().filter(|(_, updates)| updates.iter().any(|update| wanted(update))) {
            let others = if is_private(function, inst, root) {
                Vec::new()
            } else if inst.op == Op::Parallel && are_owned(&definitions, inst, updates) {
                atomics.keys().copied().filter(|&other| other != root && other.may_overlap(root)).collect_vec()
            } else {
                continue;
            };
            if others.len() <= MAX_RIVALS {
                rivals.extend(
                    updates.iter().filter_map(|update| update.results.first()).map(|&old| (old, others.clone())),
                );
            }
        }
    }
    if !rivals.is_empty() {
        Demote { buffers: Buffers::of(function), roots, rivals }.run(function);
    }
}

/// Whether no other thread can reach `root` during one of the statements of `function`.
fn is_private(function: &Function, statement: &Inst, root: Root) -> bool {
    match (statement.op, root) {
        (Op::Parallel, Root::Local(local)) => statement.regions[0].any(&mut |inst| inst.results[..] == [local]),
        (Op::Parallel, _) => false,
        // A func may be called from a parallel loop.
        _ => function.kind != FunctionKind::Func || matches!(root, Root::Local(_)),
    }
}

/// Whether no two iterations of `parallel` can make `updates` of one scalar.
fn are_owned(definitions: &Definitions, parallel: &Inst, updates: &[&Inst]) -> bool {
    let places: Option<Vec<_>> = updates.iter().map(|update| Place::of(definitions, update.operands[0], 0)).collect();
    let Some(places) = places else { return false };
    let (indices, free) = (&parallel.regions[0].params, parallel.free_values());
    let axes = places.iter().map(|place| &place.subscripts[..place.subscripts.len() - 1]).dedup().collect_vec();
    axes.iter().enumerate().flat_map(|(at, a)| axes[at..].iter().map(move |b| a.iter().zip(*b))).all(|pairs| {
        // As the rows `t` and `t + 1` of a history are.
        let are_apart = |(a, b): (&Subscript, &Subscript)| {
            a.base == b.base && a.offset != b.offset && a.base.is_none_or(|base| free.contains(&base))
        };
        pairs.clone().any(are_apart)
            || indices.iter().all(|&index| pairs.clone().any(|(a, b)| a == b && a.base == Some(index)))
    })
}

struct Demote {
    roots: Roots,
    buffers: Buffers,
    /// For each atomic to demote, known by its first result: the roots that its own must not overlap.
    rivals: FxHashMap<Value, Vec<Root>>,
}

impl Rewrite for Demote {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let Some(rivals) = inst.results.first().and_then(|old| self.rivals.get(old)) else { return self.keep(b, inst) };
        let old = if rivals.is_empty() {
            update_in_place(b, &inst)
        } else {
            let is_safe = self.buffers.disjoint(b, self.roots.accessed(&inst), rivals);
            let plain = b.region(&[], |b, _| update_in_place(b, &inst));
            let atomic = b.region(&[], |b, _| b.emit(inst.op, &inst.operands, &b.types_of(&inst.results), Vec::new()));
            b.if_else(is_safe, plain, atomic)
        };
        b.replace_all(&inst.results, &old);
    }
}

pub fn update_in_place(b: &mut Builder, atomic: &Inst) -> Values {
    let old = b.load(atomic.operands[0], atomic.results.len());
    let new = updated(b, atomic.op, &old, &atomic.operands[1..]);
    b.store(atomic.operands[0], &new);
    old
}

/// What a store or an atomic leaves in memory that held `old`.
pub fn updated(b: &mut Builder, op: Op, old: &[Value], inputs: &[Value]) -> Values {
    match op {
        Op::Atomic(op) => old.iter().zip(inputs).map(|(&old, &input)| b.scalar(op, &[old, input])).collect(),
        Op::CompareExchange => {
            let bits = [old[0], inputs[0]].map(|value| b.bits(value));
            let is_expected = b.scalar(ScalarOp::Eq, &bits);
            [b.select(is_expected, inputs[1], old[0])].into_iter().collect()
        }
        Op::AtomicLoad => old.into(),
        _ => inputs.into(),
    }
}
