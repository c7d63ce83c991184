//! Reverse mode: makes the adjoint of a kernel.
//!
//! The adjoint of a region runs the region again without its effects, and then takes its instructions backwards. A
//! nested region is run once more when its turn comes, so nothing is stored but [the checkpoints](super::checkpoints)
//! of loops.
//!
//! Invariant: when the adjoint of an instruction is reached, each local that is needed holds what it did just after
//! that instruction. Other memory is never written, and [`overwrites`](super::overwrites) sees that it need not be.
//!
//! Every update of a shadow is atomic here. `demote` and `reduce` later find those that need not be.

use itertools::Itertools;

use super::chain;
use super::emitter::{Emitter, copy_components};
use super::needs::Needs;
use super::primal::{Primal, written};
use super::unwind::{Budget, WHILE_STEPS};
use crate::ir::{Function, Inst, Op, Region, ScalarOp, Type, Value, Values};

pub fn adjoint(primal: &Primal, needs: &Needs) -> Function {
    let mut reverse = Reverse { e: Emitter::new(primal), budget: Budget::default() };
    reverse.region(&primal.function.body, needs, &[]);
    reverse.e.finish("grad", &[])
}

pub struct Reverse<'a> {
    pub e: Emitter<'a>,
    pub budget: Budget,
}

/// What is kept of an instruction between its two turns.
#[derive(Default)]
struct Trace {
    /// What a store to a local has replaced.
    old: Values,
    /// Each local that its regions write, with a copy from before.
    snapshots: Vec<(Value, Value)>,
    /// The cell in which a `loop` has counted its iterations.
    steps: Option<Value>,
}

impl Reverse<'_> {
    /// `seeds` has yields of `region`, each with its adjoint. The parameters must have their copies.
    pub fn region(&mut self, region: &Region, needs: &Needs, seeds: &[(Value, Value)]) {
        self.e.declare_slopes(&region.params);
        let traces = region.insts.iter().map(|inst| self.advance(inst, needs)).collect_vec();
        seeds.iter().for_each(|&(value, seed)| self.e.add_slope(value, seed));
        for (inst, trace) in region.insts.iter().zip(traces).rev() {
            self.e.b.loc = inst.loc;
            if self.e.b.depth() == 1 {
                self.budget = Budget::for_statement(self.e.primal, inst);
            }
            // A parallel loop needs none of the locals that it writes, but for the extrema that it has left in them.
            if inst.op != Op::Parallel {
                self.undo(inst, &trace);
            }
            if self.e.primal.is_differentiated(inst) {
                self.differentiate(inst, &trace, needs);
            }
            if inst.op == Op::Parallel {
                self.undo(inst, &trace);
            }
        }
    }

    fn advance(&mut self, inst: &Inst, needs: &Needs) -> Trace {
        let (e, mut trace) = (&mut self.e, Trace::default());
        let primal = e.primal;
        let keeps = |write: &Inst| needs.has_target(primal, write);
        e.b.loc = inst.loc;
        if inst.op == Op::Store && keeps(inst) {
            trace.old = e.b.load(e.copy(inst.operands[0]), written(inst).len());
        } else if !inst.regions.is_empty() {
            for local in primal.locals_written(inst).into_iter().filter(|&local| needs.has(local)) {
                let ty = e.ty(local).as_buffer().expect("a local is a buffer");
                let (local, snapshot) = (e.copy(local), e.b.local(ty.scalar, ty.width));
                copy_local(e, local, snapshot);
                trace.snapshots.push((local, snapshot));
            }
        }
        if inst.op == Op::Loop && primal.is_differentiated(inst) {
            let zero = e.b.number(WHILE_STEPS, 0);
            let steps = *trace.steps.insert(e.b.cell(zero));
            e.rebuild(inst, |e, body| {
                body.insts.iter().for_each(|inst| e.replay(inst, &keeps));
                let before = e.b.load(steps, 1)[0];
                let after = e.b.scalar_with(ScalarOp::Add, before, 1);
                e.b.store(steps, &[after]);
            });
        } else {
            e.replay(inst, &keeps);
        }
        e.declare_slopes(&inst.results);
        trace
    }

    fn undo(&mut self, inst: &Inst, trace: &Trace) {
        if !trace.old.is_empty() {
            self.e.b.store(self.e.copy(inst.operands[0]), &trace.old);
        }
        trace.snapshots.iter().for_each(|&(local, snapshot)| copy_local(&mut self.e, snapshot, local));
    }

    fn differentiate(&mut self, inst: &Inst, trace: &Trace, needs: &Needs) {
        match inst.op {
            Op::If => self.branch(inst, needs),
            Op::Parallel => self.parallel(inst),
            Op::For | Op::Loop => self.unwind(inst, trace.steps),
            Op::Local => {}
            Op::Load => load(&mut self.e, inst),
            op if op.is_pure() => pure(&mut self.e, inst),
            _ => write(&mut self.e, inst),
        }
    }

    fn branch(&mut self, inst: &Inst, needs: &Needs) {
        let active = inst.results.iter().positions(|&result| self.e.primal.is_active(result)).collect_vec();
        let [then, otherwise] = [0, 1].map(|arm| {
            let arm = &inst.regions[arm];
            self.e.open(arm);
            let seeds = active.iter().map(|&at| (arm.yields[at], self.e.slope(inst.results[at]))).collect_vec();
            self.region(arm, needs, &seeds);
            self.e.b.close(&[])
        });
        self.e.b.loc = inst.loc;
        self.e.b.if_else(self.e.copy(inst.operands[0]), then, otherwise);
    }

    /// Each iteration has adjoints of its own for the numbers from outside, and adds them up at its end.
    fn parallel(&mut self, inst: &Inst) {
        let (primal, body) = (self.e.primal, &inst.regions[0]);
        let outer = inst.free_values().into_iter().filter(|&it| primal.is_active(it) && self.e.ty(it).is_number());
        let (outer, totals): (Vec<_>, Vec<_>) = outer.map(|value| (value, self.e.slopes[&value])).unzip();
        self.e.open(body);
        self.e.declare_slopes(&outer);
        self.region(body, &Needs::of_loop(primal, inst), &[]);
        self.e.b.loc = inst.loc;
        for (value, total) in outer.into_iter().zip(totals) {
            let own = self.e.slope(value);
            self.e.b.atomic(ScalarOp::Add, total, &[own]);
            self.e.slopes.insert(value, total);
        }
        let body = self.e.b.close(&[]);
        self.e.b.emit(Op::Parallel, &self.e.copies(&inst.operands), &[], vec![body]);
    }
}

fn copy_local(e: &mut Emitter, from: Value, to: Value) {
    let (start, width) = (e.b.index(0), e.b.ty(from).as_buffer().expect("a local is a buffer").width);
    copy_components(&mut e.b, (from, start), (to, start), width);
}

fn pure(e: &mut Emitter, inst: &Inst) {
    let (slope, variables) = (e.slope(inst.results[0]), e.copies(&[&inst.operands[..], &inst.results].concat()));
    for (position, &operand) in inst.operands.iter().enumerate() {
        if e.primal.is_active(operand) {
            let total = e.slope(operand);
            let total = chain::add_product(&mut e.b, total, slope, inst.op, position, &variables);
            e.set_slope(operand, total);
        }
    }
}

fn load(e: &mut Emitter, inst: &Inst) {
    let (primal, mut step) = (e.primal, 0);
    for run in inst.results.chunk_by(|&a, &b| primal.is_active(a) == primal.is_active(b)) {
        if primal.is_active(run[0]) {
            let slopes: Values = run.iter().map(|&result| e.slope(result)).collect();
            let shadow = e.shadow_pointer(inst.operands[0], step);
            e.b.atomic(ScalarOp::Add, shadow, &slopes);
        }
        step += run.len();
    }
}

fn write(e: &mut Emitter, inst: &Inst) {
    let (values, shadow) = (written(inst), e.shadow_pointer(inst.operands[0], 0));
    let slopes = match inst.op {
        Op::Atomic(ScalarOp::Add) => e.b.load(shadow, values.len()),
        // Its factors are not active.
        Op::Atomic(ScalarOp::Mul) => return drop(e.b.atomic(ScalarOp::Mul, shadow, &e.copies(values))),
        // Of those that tie, the first takes it all.
        Op::Atomic(_) => {
            return e.for_each_winner(inst, |e, value, shadow| {
                let slope = take(e, shadow, 1)[0];
                e.add_slope(value, slope);
            });
        }
        _ => take(e, shadow, values.len()),
    };
    values.iter().zip(slopes).for_each(|(&value, slope)| e.add_slope(value, slope));
}

/// What was in memory before a store has no effect afterwards, so the store leaves it no gradient.
fn take(e: &mut Emitter, shadow: Value, count: usize) -> Values {
    let ty = Type::of(e.b.ty(shadow).scalar());
    let zeros = vec![e.b.number(ty, 0); count];
    e.b.emit(Op::Exchange, &[&[shadow], &zeros[..]].concat(), &vec![ty; count], Vec::new())
}
