//! What keeps a kernel from being differentiated, apart from [overwrites](super::overwrites).

use itertools::Itertools;

use super::checkpoints::MIN_SLOTS;
use super::forward::needs_of_extrema;
use super::needs::{Needs, inputs};
use super::prepare::is_extremum;
use super::primal::{Primal, written};
use super::unwind::State;
use crate::analysis::Root;
use crate::ir::{Effect, Inst, Loc, Op, ScalarOp};

/// The most stack for the checkpoints of one loop: it may run on its caller's thread.
const MAX_CHECKPOINT_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Obstacle {
    /// The rest of a sentence that starts with the kernel.
    pub reason: String,
    pub loc: Option<Loc>,
    /// Another place, and what to say of it.
    pub other: Option<(Option<Loc>, &'static str)>,
    pub help: &'static str,
}

impl Obstacle {
    pub fn at(inst: &Inst, reason: impl Into<String>, help: &'static str) -> Self {
        Self { reason: reason.into(), loc: inst.loc, other: None, help }
    }
}

fn first(primal: &Primal, find: impl Fn(&Inst) -> Option<Obstacle>) -> Result<(), Obstacle> {
    let mut found = None;
    primal.function.body.walk(&mut |inst| found = found.take().or_else(|| find(inst)));
    found.map_or(Ok(()), Err)
}

const OLD_VALUE_HELP: &str = "store the old value in an array in one loop, and use it in a later one";

pub fn in_either_mode(primal: &Primal) -> Result<(), Obstacle> {
    first(primal, |inst| match inst.op {
        Op::Cooperate(_) | Op::Fence(_) | Op::AtomicLoad => Some(Obstacle::at(
            inst,
            "has threads that work together, by way of `qd.simt`, `qd.algorithms` or `qd.volatile_load`",
            "give the kernel a gradient of its own with `qd.ad.grad_replaced`",
        )),
        op if op.is_atomic() && inst.results.iter().any(|&old| primal.is_active(old)) => Some(Obstacle::at(
            inst,
            "computes with the old value of an atomic, which depends on the order of the iterations",
            "read the element in a later loop, once all have updated it",
        )),
        Op::CompareExchange if primal.is_differentiated(inst) => {
            Some(Obstacle::at(inst, "compares and swaps a value that has a derivative", "use `+=`, or `qd.atomic_max`"))
        }
        Op::Atomic(ScalarOp::Mul) if written(inst).iter().any(|&factor| primal.is_active(factor)) => {
            Some(Obstacle::at(
                inst,
                "multiplies shared memory by a value that has a derivative",
                "add up logarithms, or multiply in a variable in a serial loop",
            ))
        }
        Op::Parallel => mixed_extrema(primal, inst),
        Op::Loop if inst.is_device_loop() => Some(Obstacle::at(
            inst,
            "repeats parallel loops with `qd.graph.do_while`",
            "launch one round at a time from a routine, under a `qd.ad.Tape`",
        )),
        _ => None,
    })?;
    through_bits(primal)
}

/// The winner of an extremum is known by the value that it leaves, which nothing else in its loop may then change.
fn mixed_extrema(primal: &Primal, parallel: &Inst) -> Option<Obstacle> {
    let mut writes = Vec::new();
    parallel.walk(&mut |inst| writes.extend(Some(inst).filter(|it| it.op.is_atomic() && primal.is_differentiated(it))));
    let is_rival = |a: &Inst, b: &Inst| {
        let root = primal.roots.accessed(a);
        a.op != b.op && matches!(root, Root::Local(_)) && root == primal.roots.accessed(b)
    };
    let mixed = writes.iter().find(|&&a| is_extremum(a) && writes.iter().any(|&b| is_rival(a, b)))?;
    Some(Obstacle::at(mixed, "updates one variable with two kinds of atomic in one loop", "give each its own variable"))
}

/// A float that is taken apart into bits and put together again would silently lose its derivative.
fn through_bits(primal: &Primal) -> Result<(), Obstacle> {
    let mut made = Vec::new();
    primal.function.body.walk(&mut |inst| {
        made.extend((inst.op == Op::Bitcast && primal.useful.contains(&inst.results[0])).then(|| inst.operands[0]));
    });
    if made.is_empty() {
        return Ok(());
    }
    let (mut inputs, mut accesses) = (inputs(primal), Vec::new());
    primal.function.body.walk(&mut |inst| accesses.extend(matches!(inst.op, Op::Load | Op::Store).then_some(inst)));
    for (_, accesses) in accesses.into_iter().into_group_map_by(|access| primal.roots.accessed(access)) {
        let stored = accesses.iter().flat_map(|access| written(access)).copied().collect_vec();
        accesses.iter().flat_map(|access| &access.results).for_each(|&loaded| inputs.link(loaded, stored.clone()));
    }
    let bits = inputs.reach_through(made, |value| !primal.is_float(value));
    first(primal, |inst| {
        let is_lost =
            inst.op == Op::Bitcast && bits.contains(&inst.results[0]) && primal.varied.contains(&inst.operands[0]);
        let help = "use arithmetic, or give the kernel a gradient of its own with `qd.ad.grad_replaced`";
        is_lost.then(|| Obstacle::at(inst, "computes a float from the bits of another", help))
    })
}

pub fn in_reverse_mode(primal: &Primal, needs: &Needs) -> Result<(), Obstacle> {
    first(primal, |inst| match inst.op {
        op if op.is_atomic() && inst.results.iter().any(|&old| needs.has(old)) => {
            let reason = "needs the old value of an atomic for its gradient, and cannot compute that again";
            Some(Obstacle::at(inst, reason, OLD_VALUE_HELP))
        }
        Op::Parallel => {
            let (shared, needs) = (primal.locals_written(inst), Needs::of_loop(primal, inst));
            needed_read(primal, inst, &needs, |root| matches!(root, Root::Local(local) if shared.contains(&local)))
        }
        _ => {
            let bytes = State::of(primal, inst)?.bytes(primal);
            let most = MAX_CHECKPOINT_BYTES / MIN_SLOTS;
            let reason = format!("has a loop whose state takes {bytes} bytes, and a checkpoint may take {most}");
            (bytes > most).then(|| Obstacle::at(inst, reason, "keep that state in a field with an axis for the steps"))
        }
    })
}

pub fn in_forward_mode(primal: &Primal) -> Result<(), Obstacle> {
    first(primal, |inst| {
        let needs = needs_of_extrema(primal, Some(inst).filter(|it| it.op == Op::Parallel)?)?;
        let (written, shared) = (primal.roots.written(inst), primal.locals_written(inst));
        needed_read(primal, inst, &needs, |root| match root {
            Root::Local(local) => shared.contains(&local),
            _ => written.contains(&root) && Some(root) != primal.log,
        })
    })
}

/// A parallel loop cannot be run again if what it `needs` comes from memory that it `changes`.
fn needed_read(primal: &Primal, parallel: &Inst, needs: &Needs, changes: impl Fn(Root) -> bool) -> Option<Obstacle> {
    let mut found = None;
    parallel.walk(&mut |inst| {
        let is_needed = matches!(inst.op.effect(), Effect::Reads | Effect::Writes)
            && inst.results.iter().any(|&result| needs.has(result))
            && changes(primal.roots.accessed(inst));
        found = found.or(is_needed.then_some(inst));
    });
    let reason = "reads a value in the parallel loop that updates it, and cannot compute that again";
    found.map(|read| Obstacle::at(read, reason, "split the loop in two"))
}
