//! Gives the blocks of a cooperative loop to those of a grid, each of which goes on a whole grid at a time.
//!
//! Afterwards a shuffle moves a `u32`, and its index is that of a lane in the subgroup.
//!
//! Invariant: every thread of a block meets every barrier, even if it is past the end of the loop.

use super::Gpu;
use super::grid::{by_words, count_of, query};
use crate::ir::ScalarOp::{Add, And, Lt, Mul, Or};
use crate::ir::{Block, Builder, Function, FunctionKind, Inst, Op, Query, Rewrite, Value};
use crate::passes::blocks::{Cooperative, Crew};
use crate::passes::counting::{COUNT, preamble};
use crate::passes::totals::Totals;

pub fn run(task: &mut Function, gpu: Gpu) {
    let Some(source) = Cooperative::of(task).filter(|_| task.kind == FunctionKind::Task) else { return };
    let (mut b, copies, bounds) = preamble(task);
    let (block, thread) = shape_and_thread(&mut b, source.block, gpu);
    b.effect(Op::Cooperate(block), &[]);

    let (count, first, stride) =
        (source.count(&mut b, &bounds), count_of(&mut b, Query::Block), count_of(&mut b, Query::Blocks));
    let has_work = b.scalar(Lt, &[first, count]);
    b.when(has_work, |b| {
        let body = b.region(&[COUNT], |b, index| {
            source.emit_block(b, copies, index[0], Crew::Threads { thread, count: block.threads.into() });
            let next = b.scalar(Add, &[index[0], stride]);
            let again = b.scalar(Lt, &[next, count]);
            if source.body().insts.iter().any(|inst| inst.op == Op::Shared) {
                // The next block has the same memory.
                b.when(again, |b| b.effect(Op::Barrier, &[]));
            }
            [again, next].into_iter().collect()
        });
        b.do_while(&[first], body);
    });
    *task = b.finish(&*task.name, task.kind, &[]);

    Builder::edit(task, |b, body| {
        let mut lower = Lower { block, thread, totals: Totals::default() };
        let body = lower.region(b, body);
        b.reopen(body);
        // Where a block reduces by itself, only one of its threads has any news.
        lower.totals.collect(b).into_iter().for_each(|total| total.publish(b));
        b.close(&[])
    });
}

/// The blocks to launch, and the thread's position in its own.
fn shape_and_thread(b: &mut Builder, block: Block, gpu: Gpu) -> (Block, Value) {
    let Some(lanes) = block.subgroup.filter(|_| gpu.needs_full_subgroups) else {
        return (block, query(b, Query::Thread));
    };
    let (subgroup, lane) = (query(b, Query::Subgroup), query(b, Query::Lane));
    let first = b.scalar_with(Mul, subgroup, lanes.into());
    (Block { threads: block.threads.next_multiple_of(lanes.into()), ..block }, b.scalar(Add, &[first, lane]))
}

struct Lower {
    block: Block,
    thread: Value,
    totals: Totals,
}

impl Rewrite for Lower {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match (inst.op, inst.operands.as_slice()) {
            (Op::Accumulate(op), &[pointer, value]) => self.totals.add(b, op, pointer, value, None),
            (Op::Shuffle(width), &[value, index, lanes]) => {
                let reach = self.block.threads.next_power_of_two().min(self.block.subgroup.unwrap_or(width).into());
                let first = b.scalar_with(And, self.thread, i128::from(reach - 1) & -i128::from(width));
                let position = b.scalar_with(And, index, (width - 1).into());
                let source = b.scalar(Or, &[first, position]);
                let moved = by_words(b, value, |b, word| b.value(inst.op, &[word, source, lanes], b.ty(word)));
                b.replace(inst.results[0], moved);
            }
            _ => self.keep(b, inst),
        }
    }
}
