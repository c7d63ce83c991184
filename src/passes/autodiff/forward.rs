//! Forward mode: makes a kernel that does all that another does, and also carries a tangent beside each active value.

use super::chain::{self, nothing};
use super::emitter::Emitter;
use super::flow::carried;
use super::needs::Needs;
use super::prepare::is_extremum;
use super::primal::{Primal, written};
use crate::ir::{Effect, Function, Inst, Op, Region, ScalarOp, Value, Values};

pub fn tangent(primal: &Primal) -> Function {
    let (mut e, body) = (Emitter::new(primal), &primal.function.body);
    region(&mut e, body);
    let results = e.copies(&body.yields);
    e.finish("dual", &results)
}

/// What a parallel loop needs to find its extrema ahead of time, if it has any that are differentiated.
pub fn needs_of_extrema(primal: &Primal, parallel: &Inst) -> Option<Needs> {
    let (body, mut is_wanted) =
        (&parallel.regions[0], |inst: &Inst| is_extremum(inst) && primal.is_differentiated(inst));
    body.any(&mut is_wanted).then(|| Needs::to_repeat(primal, body, is_wanted))
}

fn region(e: &mut Emitter, region: &Region) {
    for inst in &region.insts {
        e.b.loc = inst.loc;
        e.declare_slopes(&inst.results);
        match inst.op.effect() {
            _ if !e.primal.is_differentiated(inst) => e.replay(inst, &|_| true),
            Effect::Nested => nested(e, inst),
            effect => {
                e.replay(inst, &|_| true);
                match effect {
                    Effect::Pure => pure(e, inst),
                    Effect::Reads => load(e, inst),
                    Effect::Writes => write(e, inst),
                    _ => {}
                }
            }
        }
    }
}

fn nested(e: &mut Emitter, inst: &Inst) {
    let primal = e.primal;
    if inst.op == Op::If {
        return e.rebuild(inst, |e, arm| {
            region(e, arm);
            pass(e, &arm.yields, &inst.results);
        });
    }
    // A value and its tangent cannot be updated in one step, so the winners are settled first. An extremum that is taken
    // twice is the same.
    if inst.op == Op::Parallel
        && let Some(needs) = needs_of_extrema(primal, inst)
    {
        e.replay(inst, &|write| {
            is_extremum(write) && primal.is_differentiated(write) || needs.has_target(primal, write)
        });
    }
    let (mut initial, mut next, mut targets) = (Values::new(), Values::new(), Values::new());
    for each in carried(inst) {
        e.declare_slopes(&[each.param]);
        initial.extend([each.initial; 2]);
        next.extend([each.next; 2]);
        targets.extend([each.param, each.result]);
    }
    pass(e, &initial, &targets);
    e.rebuild(inst, |e, body| {
        region(e, body);
        pass(e, &next, &targets);
    });
}

/// Gives each of `to` the tangent of its counterpart, all at once.
fn pass(e: &mut Emitter, from: &[Value], to: &[Value]) {
    let pairs = from.iter().zip(to).filter(|&(_, &to)| e.primal.is_active(to)).collect::<Vec<_>>();
    let slopes: Values = pairs.iter().map(|&(&from, _)| e.slope(from)).collect();
    pairs.into_iter().zip(slopes).for_each(|((_, &to), slope)| e.set_slope(to, slope));
}

fn pure(e: &mut Emitter, inst: &Inst) {
    let (result, variables) = (inst.results[0], e.copies(&[&inst.operands[..], &inst.results].concat()));
    let ty = e.ty(result);
    let mut total = nothing(&mut e.b, ty);
    for (position, &operand) in inst.operands.iter().enumerate() {
        if e.primal.is_active(operand) {
            let slope = e.slope(operand);
            total = chain::add_product(&mut e.b, total, slope, inst.op, position, &variables);
        }
    }
    e.set_slope(result, total);
}

fn load(e: &mut Emitter, inst: &Inst) {
    let shadow = e.shadow_pointer(inst.operands[0], 0);
    let slopes = e.b.load(shadow, inst.results.len());
    inst.results.iter().zip(slopes).for_each(|(&result, slope)| e.set_slope(result, slope));
}

fn write(e: &mut Emitter, inst: &Inst) {
    let (values, shadow) = (written(inst), e.shadow_pointer(inst.operands[0], 0));
    let slopes: Values = values.iter().map(|&value| e.slope(value)).collect();
    match inst.op {
        Op::Atomic(ScalarOp::Add) => drop(e.b.atomic(ScalarOp::Add, shadow, &slopes)),
        // Its factors are not active.
        Op::Atomic(ScalarOp::Mul) => drop(e.b.atomic(ScalarOp::Mul, shadow, &e.copies(values))),
        Op::Atomic(_) => e.for_each_winner(inst, |e, value, shadow| {
            let slope = e.slope(value);
            e.b.store(shadow, &[slope]);
        }),
        _ => e.b.store(shadow, &slopes),
    }
}
