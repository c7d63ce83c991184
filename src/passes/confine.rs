//! Keeps a loop on one thread of a CPU while the order of its iterations could show, for a deterministic module.
//!
//! The loop still runs on lanes. Its `count` gives one unit, and its `run` takes that to mean them all.
//!
//! Invariant: a loop whose only hazards are for arrays that overlap keeps its threads when they do not.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::counting::{COUNT, RUN_PARAMS, preamble};
use super::demote::update_in_place;
use crate::analysis::hazards;
use crate::ir::ScalarOp::{And, Min, Not, Or};
use crate::ir::{Builder, Const, Function, FunctionKind, Inst, Op, Rewrite, Scalar, Value, Values};

pub struct Confinement {
    /// Takes the task's parameters, and gives whether it must stay on one thread.
    test: Function,
    pub is_certain: bool,
}

impl Confinement {
    /// Gives nothing for a task that may always have threads.
    pub fn of(task: &Function) -> Option<Self> {
        // One thread runs a whole block.
        let hazards = hazards(task).into_iter().filter(|hazard| !hazard.is_in_block);
        let cases = hazards.map(|hazard| hazard.conditions).unique().collect_vec();
        if cases.is_empty() {
            return None;
        }
        let (mut b, copies, _) = preamble(task);
        let [never, always] = [false, true].map(|truth| b.constant(Const::bool(truth)));
        let any = cases.iter().fold(never, |any, conditions| {
            let all = conditions.iter().fold(always, |all, (value, truth)| {
                let holds = if *truth { copies[value] } else { b.scalar(Not, &[copies[value]]) };
                b.scalar(And, &[all, holds])
            });
            b.scalar(Or, &[any, all])
        });
        Some(Self { test: b.finish("", FunctionKind::Func, &[any]), is_certain: cases.iter().any(Vec::is_empty) })
    }

    /// Changes the funcs that the task has become.
    pub fn apply(self, count: &mut Function, run: &mut Function) {
        let (mut b, params) = like(run);
        let (args, own) = params.split_at(params.len() - RUN_PARAMS.len());
        let (is_confined, units, zero) =
            (splice(&mut b, &self.test, args)[0], splice(&mut b, count, args)[0], b.number(COUNT, 0));
        let own = [b.select(is_confined, zero, own[0]), b.select(is_confined, units, own[1]), own[2]];
        splice(&mut b, run, &[args, &own].concat());
        *run = b.finish(&*run.name, run.kind, &[]);
        if self.is_certain {
            Alone.run(run);
        }

        let (mut b, args) = like(count);
        let (is_confined, units) = (splice(&mut b, &self.test, &args)[0], splice(&mut b, count, &args)[0]);
        let one = b.scalar_with(Min, units, 1);
        let units = b.select(is_confined, one, units);
        *count = b.finish(&*count.name, count.kind, &[units]);
    }
}

/// Starts a function that has the parameters of `model`.
fn like(model: &Function) -> (Builder, Values) {
    let mut b = Builder::default();
    let params = b.open(&model.body.params.iter().map(|&param| model.types[param]).collect_vec());
    (b, params)
}

/// Emits the body of `callee`, and gives its results.
fn splice(b: &mut Builder, callee: &Function, args: &[Value]) -> Values {
    let mut copies: FxHashMap<_, _> = callee.body.params.iter().copied().zip(args.iter().copied()).collect();
    for inst in &callee.body.insts {
        let copy = b.import(callee, inst, &mut copies);
        b.push(copy);
    }
    callee.body.yields.iter().map(|result| copies[result]).collect()
}

/// With no other thread, an update need not be atomic. Arithmetic on `f16` has been widened by now, so that one stays.
struct Alone;

impl Rewrite for Alone {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        if matches!(inst.op, Op::Atomic(_)) && b.ty(inst.operands[0]).scalar() != Scalar::F16 {
            let old = update_in_place(b, &inst);
            return b.replace_all(&inst.results, &old);
        }
        self.keep(b, inst);
    }
}
