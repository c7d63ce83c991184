//! Runs a cooperative loop. A unit of the launch ABI is one block, and a vector is one subgroup.
//!
//! The block is first cut into [phases](crate::passes::blocks) of scalar code for one lane, which is then widened like
//! the body of any other loop. So a shuffle is a permutation of a vector, and shared memory is on the stack.

use qdc_bundle::abi::CPU_SUBGROUP;

use super::control::ballot;
use super::source::{Facts, Source};
use super::widen::{Run, Widen};
use super::{count_name, layout, normalize, remarks, rows, run_name};
use crate::analysis::{Roots, Scatters, Shape, Uniformity};
use crate::ir::ScalarOp::{And, Or};
use crate::ir::{Function, FunctionKind, Inst, Op, Scalar, Type, Value, Values};
use crate::passes::blocks::{Cooperative, Crew};
use crate::passes::counting::{COUNT, preamble};
use crate::passes::{Context, registers};

/// The task's `count` and its `run`.
pub fn run(source: &Cooperative, cx: &mut Context) -> (Function, Function) {
    let (mut b, _, bounds) = preamble(source.task);
    let blocks = source.count(&mut b, &bounds);
    let count = b.finish(count_name(&source.task.name), FunctionKind::Func, &[blocks]);

    let lanes = lanes(source, cx);
    cx.remarks.iter_mut().for_each(|remarks| remarks.push(vec![remarks::cooperative(source.parallel, lanes)]));
    let mut task = for_one_lane(source, lanes);
    let shapes = |task: &Function| {
        let body = &task.parallel_loop().expect("the task is parallel").regions[0];
        Uniformity::aligned(task, body, body.params[1], lanes.into())
    };
    let before = shapes(&task);
    rows::merge(&mut task, &before, lanes);
    normalize::divergent_loops(&mut task, before);
    let facts = Facts::of(&task, Scatters::new(), cx);
    (count, run_blocks(&Source { facts: &facts, shapes: shapes(&task) }, lanes))
}

/// Without subgroup operations, the width of a vector shows only in speed.
fn lanes(source: &Cooperative, cx: &Context) -> u8 {
    let widest = match source.parallel.holds(|op| op.group().is_some()) {
        true => CPU_SUBGROUP,
        false if source.body().has_stops() => 1,
        false if layout::may_wait_for_another_lane(source.body(), &Roots::of(source.task)) => 1,
        false => registers::lanes(cx.level),
    };
    source.block.threads.next_power_of_two().min(widest.into()) as u8
}

/// A task whose loop's body takes the index of a block, and a lane. No other pass would know what to make of it.
fn for_one_lane(source: &Cooperative, lanes: u8) -> Function {
    let (mut b, copies, bounds) = preamble(source.task);
    let body = b.region(&[COUNT, Type::INDEX], |b, params| {
        source.emit_block(b, copies, params[0], Crew::Lanes { lane: params[1], width: lanes.into() });
        Values::new()
    });
    b.emit(Op::Parallel, &bounds, &[], vec![body]);
    b.finish(&*source.task.name, FunctionKind::Task, &[])
}

fn run_blocks(source: &Source, lanes: u8) -> Function {
    let (mut b, copies, _) = preamble(source.facts.task);
    let mut run = Run::start(&mut b, copies);
    let body = b.region(&[COUNT], |b, block| {
        let indices = [block[0], b.index(0)];
        Widen { b, source, sums: None, run: &mut run, lanes, mask: None }.iteration(&indices);
        Values::new()
    });
    b.for_loop(run.range[0], run.range[1], &[], body);
    run.finish(b, run_name(&source.facts.task.name))
}

impl Widen<'_, '_> {
    pub(super) fn collective(&mut self, inst: &Inst) -> Values {
        match inst.op {
            Op::Shuffle(width) => Values::from_elem(self.shuffle(inst, width.min(self.lanes)), 1),
            Op::Vote(_) => {
                let votes = [self.lanes(inst.operands[0]), self.active_lanes()];
                let votes = self.b.scalar(And, &votes);
                let bits = if self.lanes == 1 { self.b.cast(votes, Scalar::U64) } else { ballot(self.b, votes) };
                Values::from_elem(self.b.splat(bits, self.type_of_copy(inst.results[0]).lanes()), 1)
            }
            // The lanes run in lockstep, and the phases in order.
            _ => Values::new(),
        }
    }

    fn shuffle(&mut self, inst: &Inst, width: u8) -> Value {
        let (value, index, ty) = (inst.operands[0], inst.operands[1], self.type_of_copy(inst.results[0]));
        if self.shape(value) == Shape::Uniform {
            return self.b.splat(self.run.copies[&value], ty.lanes());
        }
        let all = self.lanes(value);
        if ty.lanes() == 1 {
            let lane = self.b.scalar_with(And, self.run.copies[&index], (width - 1).into());
            return self.b.value(Op::Extract, &[all, lane], ty);
        }
        let (index, ids) = (self.lanes(index), self.b.value(Op::LaneIds, &[], Type::INDEX.with_lanes(self.lanes)));
        let parts =
            [self.b.scalar_with(And, ids, -i128::from(width)), self.b.scalar_with(And, index, (width - 1).into())];
        let sources = self.b.scalar(Or, &parts);
        self.b.value(Op::Permute, &[all, sources], ty)
    }
}
