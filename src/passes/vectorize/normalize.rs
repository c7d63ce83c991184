//! Brings a parallel task into the form that widening expects.
//!
//! Afterwards the lanes run along the last axis of its loop, and every `for` has the same bounds in all lanes.

use std::mem::take;

use crate::analysis::{Definer, Definitions, Uniformity};
use crate::ir::{Builder, Function, Inst, Op, Rewrite, ScalarOp, Values};
use crate::passes::counting::nest_loops;

/// Makes serial loops of the axes after the one that lanes will run along.
pub fn lanes_last(task: &mut Function, lanes: u8) {
    let axes = lane_axis(task, lanes) + 1;
    Builder::edit(task, |b, mut body| {
        let parallel = body.insts.last_mut().expect("the task ends with its loop");
        let mut inner = take(&mut parallel.regions[0]);
        let indices = take(&mut inner.params);
        b.loc = parallel.loc;
        b.open(&[]);
        nest_loops(b, &parallel.operands[2 * axes..], &indices[axes..], inner);
        parallel.regions[0] = b.close(&[]);
        parallel.regions[0].params = indices[..axes].into();
        parallel.operands.truncate(2 * axes);
        body
    });
}

pub fn for_lanes(mut task: Function) -> Function {
    let body = &task.parallel_loop().expect("the task is parallel").regions[0];
    let shapes = Uniformity::of(&task, body, body.params[body.params.len() - 1]);
    divergent_loops(&mut task, shapes);
    task
}

pub fn divergent_loops(task: &mut Function, shapes: Uniformity) {
    DivergentFor { shapes }.run(task);
}

/// The last axis, which is contiguous in memory, unless it is known to leave most lanes empty.
fn lane_axis(task: &Function, lanes: u8) -> usize {
    let definitions = Definitions::of(task);
    let bounds = &task.body.insts[task.body.insts.len() - 1].operands;
    let fill = |axis: &usize| {
        let enough = i128::from(lanes / 2);
        definitions.known_length(&bounds[2 * axis..][..2]).map_or(enough, |length| enough.min(length))
    };
    (0..bounds.len() / 2).max_by_key(fill).expect("a parallel loop has an axis")
}

/// Turns a `for` whose bounds differ between lanes into a `loop`, which each lane leaves in its own time.
struct DivergentFor {
    shapes: Uniformity,
}

impl Rewrite for DivergentFor {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if inst.op != Op::For || !self.shapes.diverges(&inst) {
            return self.keep(b, inst);
        }
        let (start, end, initial) = (inst.operands[0], inst.operands[1], &inst.operands[2..]);
        let mut body = self.region(b, inst.regions.remove(0));
        let (counter, carried) = (body.params[0], take(&mut body.yields));
        b.reopen(body);
        let next = b.scalar_with(ScalarOp::Add, counter, 1);
        let again = b.scalar(ScalarOp::Lt, &[next, end]);
        let body = b.close(&[&[again, next], &carried[..]].concat());

        let is_entered = b.scalar(ScalarOp::Lt, &[start, end]);
        let entered = b.region(&[], |b, _| Values::from(&b.do_while(&[&[start], initial].concat(), body)[1..]));
        let mut branch = b.make(Op::If, &[is_entered], &[], vec![entered, initial.into()]);
        // The results keep their ids, and so their shapes, for the loops that follow.
        branch.results = inst.results;
        b.push(branch);
    }
}
