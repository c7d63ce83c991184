//! Folds pure ops, and removes control flow that is decided or is cheaper not to branch on.

use cranelift_entity::PrimaryMap;

use super::fold::fold;
use crate::analysis::Definer;
use crate::ir::{Builder, Field, FieldId, Inst, Module, Op, Region, Rewrite, ScalarOp, Value};

/// An `if` whose arms together hold at most this many cheap ops runs both and selects.
const MAX_SPECULATED: usize = 8;

pub fn run(module: &mut Module) {
    module.functions.values_mut().for_each(|function| Simplify { fields: &module.fields }.run(function));
}

struct Simplify<'a> {
    fields: &'a PrimaryMap<FieldId, Field>,
}

impl Rewrite for Simplify<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::If => self.branch(b, inst),
            Op::For | Op::Loop => self.repeat(b, inst),
            op if op.is_pure() => self.pure(b, inst),
            _ => self.keep(b, inst),
        }
    }
}

impl Simplify<'_> {
    fn pure(&mut self, b: &mut Builder, mut inst: Inst) {
        let (result, ty) = (inst.results[0], b.ty(inst.results[0]));
        if matches!(inst.op, Op::Scalar(op) if op.commutes()) && b.as_const(inst.operands[0]).is_some() {
            inst.operands.swap(0, 1);
        }
        let simpler = match inst.op {
            Op::Extent(axis) if let Some((Op::Field(field), _)) = b.definition(inst.operands[0]) => {
                self.fields[field].shape[usize::from(axis)].fixed().map(|length| b.number(ty, length.into()))
            }
            op => fold(b, op, &inst.operands, ty),
        };
        match simpler {
            Some(simpler) => b.replace(result, simpler),
            None => b.push(inst),
        }
    }

    /// Puts the contents of `region` in place of the instruction that has `results`.
    fn dissolve(&mut self, b: &mut Builder, region: Region, args: &[Value], results: &[Value]) {
        b.replace_all(&region.params, args);
        let yields = self.splice(b, region);
        b.replace_all(results, &yields[yields.len() - results.len()..]);
    }

    fn branch(&mut self, b: &mut Builder, mut inst: Inst) {
        if let Some(known) = b.as_const(inst.operands[0]) {
            let taken = inst.regions.swap_remove(usize::from(!known.is_true()));
            return self.dissolve(b, taken, &[], &inst.results);
        }
        self.descend(b, &mut inst);
        let arms =
            || inst.regions.iter().flat_map(|region| &region.insts).filter(|inst| !matches!(inst.op, Op::Const(_)));
        let is_flattened = arms().count() <= MAX_SPECULATED && arms().all(|inst| is_cheap(b, inst));
        if is_flattened {
            inst.regions.iter_mut().flat_map(|region| region.insts.drain(..)).for_each(|inst| b.push(inst));
        }
        for (position, &result) in inst.results.iter().enumerate() {
            let [if_true, if_false] = [0, 1].map(|arm| inst.regions[arm].yields[position]);
            if if_true == if_false {
                b.replace(result, if_true);
            } else if is_flattened {
                let condition = b.splat(inst.operands[0], b.ty(result).lanes());
                let mut select = b.make(Op::Select, &[condition, if_true, if_false], &[], Vec::new());
                select.results.push(result);
                self.pure(b, select);
            }
        }
        if !is_flattened {
            b.push(inst);
        }
    }

    fn repeat(&mut self, b: &mut Builder, mut inst: Inst) {
        let body = &inst.regions[0];
        let (_, initial) = inst.deciders_and_initial();
        let trips = match inst.op {
            Op::For => b.known_length(inst.deciders()),
            _ => b.as_const(b.current(body.yields[0])).filter(|again| !again.is_true()).map(|_| 1),
        };
        match trips {
            Some(..=0) => b.replace_all(&inst.results, initial),
            Some(1) => {
                let counter = &inst.operands[..usize::from(inst.op == Op::For)];
                let args = [counter, initial].concat();
                self.dissolve(b, inst.regions.remove(0), &args, &inst.results);
            }
            _ => {
                let carried = body.params.iter().rev().zip(body.yields.iter().rev());
                for ((&param, &next), (&initial, &result)) in carried.zip(initial.iter().zip(&inst.results).rev()) {
                    if next == param || next == initial {
                        b.replace_all(&[param, result], &[initial, initial]);
                    }
                }
                self.descend(b, &mut inst);
                stop_at_guard(b, &mut inst);
                b.push(inst);
            }
        }
    }
}

/// Ends a `for` at `limit` if all that it does is under `if counter < limit`, as in code that needs a constant bound.
fn stop_at_guard(b: &mut Builder, repeat: &mut Inst) {
    let body = &mut repeat.regions[0];
    let Some((guard, ahead)) = body.insts.split_last().filter(|_| repeat.op == Op::For) else { return };
    if guard.op != Op::If || !guard.regions[1].insts.is_empty() || !ahead.iter().all(|inst| inst.op.is_pure()) {
        return;
    }
    let Some((Op::Scalar(ScalarOp::Lt), &[counter, limit])) = b.definition(guard.operands[0]) else { return };
    let is_inside = |value| body.params.contains(&value) || ahead.iter().any(|inst| inst.results[0] == value);
    let otherwise =
        |value| guard.results.iter().position(|&it| it == value).map_or(value, |at| guard.regions[1].yields[at]);
    let is_idle_otherwise =
        body.yields.iter().zip(&body.params[1..]).all(|(&next, &carried)| otherwise(next) == carried);
    if counter != body.params[0] || is_inside(limit) || !is_idle_otherwise {
        return;
    }
    let mut guard = body.insts.pop().expect("it was the last");
    let then = guard.regions.swap_remove(0);
    body.insts.extend(then.insts);
    for next in &mut body.yields {
        *next = guard.results.iter().position(|it| it == next).map_or(*next, |at| then.yields[at]);
    }
    repeat.operands[1] = b.scalar(ScalarOp::Min, &[repeat.operands[1], limit]);
}

fn is_cheap(b: &Builder, inst: &Inst) -> bool {
    match inst.op {
        Op::Scalar(ScalarOp::Div | ScalarOp::Rem | ScalarOp::Sqrt) => false,
        Op::Scalar(op) => !op.is_library(b.ty(inst.operands[0]).scalar()),
        op => op.is_pure(),
    }
}
