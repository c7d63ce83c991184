//! Emits the body of a parallel loop for a vector of iterations.
//!
//! Invariant: the copy of a varying value has lanes. That of a uniform or strided value is what lane 0 holds, or would
//! hold if it were active. A pointer that is not uniform has no copy: each access through it works out its own.

use rustc_hash::FxHashMap;

use crate::analysis::{Definer, Definitions, Roots, Shape, Uniformity};
use crate::ir::{Builder, Effect, Function, Inst, Op, Region, ScalarOp, Type, Value, Values};
use crate::passes::FloatMode;
use crate::passes::totals::Totals;

/// A normalised parallel task, and what is known about it.
pub struct Source<'a> {
    pub task: &'a Function,
    pub parallel: &'a Inst,
    pub definitions: Definitions<'a>,
    pub shapes: Uniformity,
    pub floats: FloatMode,
    pub roots: Roots,
}

impl<'a> Source<'a> {
    pub fn of(task: &'a Function, floats: FloatMode) -> Self {
        let body = &task.parallel_loop().expect("the task is parallel").regions[0];
        Self::new(task, Uniformity::of(task, body, body.params[body.params.len() - 1]), floats)
    }

    pub fn new(task: &'a Function, shapes: Uniformity, floats: FloatMode) -> Self {
        let parallel = task.parallel_loop().expect("the task is parallel");
        Self { task, parallel, definitions: Definitions::of(task), shapes, floats, roots: Roots::of(task) }
    }

    pub fn body(&self) -> &'a Region {
        &self.parallel.regions[0]
    }

    /// How many iterations the last axis has, if that is known.
    pub fn row_length(&self) -> Option<i128> {
        self.definitions.known_length(self.parallel.operands.last_chunk::<2>()?)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.task.types[value]
    }

    /// Whether `inst` reaches different memory in each lane.
    pub fn is_lane_access(&self, inst: &Inst) -> bool {
        matches!(inst.op.effect(), Effect::Reads | Effect::Writes) && !self.shapes.is_uniform(inst.operands[0])
    }
}

pub struct Widen<'a> {
    pub b: &'a mut Builder,
    pub source: &'a Source<'a>,
    pub copies: &'a mut FxHashMap<Value, Value>,
    pub totals: &'a mut Totals,
    pub lanes: u8,
    /// The active lanes, unless all are.
    pub mask: Option<Value>,
}

impl Widen<'_> {
    pub fn iteration(&mut self, indices: &[Value]) {
        self.splice(self.source.body(), indices);
    }

    /// Emits the instructions of `region`, with `args` as the copies of its parameters.
    pub(super) fn splice(&mut self, region: &Region, args: &[Value]) {
        self.bind(&region.params, args);
        let outer = self.b.loc;
        for inst in &region.insts {
            self.b.loc = inst.loc;
            let results = self.inst(inst);
            self.bind(&inst.results, &results);
        }
        self.b.loc = outer;
    }

    fn bind(&mut self, values: &[Value], copies: &[Value]) {
        self.copies.extend(values.iter().copied().zip(copies.iter().copied()));
    }

    fn inst(&mut self, inst: &Inst) -> Values {
        match inst.op {
            Op::If | Op::For | Op::Loop => self.control(inst),
            Op::Accumulate(op) => self.accumulate(op, inst),
            Op::Shared => self.b.emit(Op::Local, &[], &[self.source.ty(inst.results[0])], Vec::new()),
            op if op.is_collective() => self.collective(inst),
            _ if self.lanes == 1 => self.once(inst),
            Op::Fence(_) => self.once(inst),
            // A variable has no one value to show.
            Op::Stop(_) => self.b.emit(inst.op, &[], &[], Vec::new()),
            Op::Local if self.shape(inst.results[0]) == Shape::Varying => self.local(inst),
            Op::Load => self.load(inst),
            Op::Store => self.store(inst),
            op if op.is_atomic() => self.atomic(inst),
            _ if self.shape(inst.results[0]) != Shape::Varying => self.once(inst),
            Op::Element => Values::new(),
            op => {
                let (operands, ty) = (self.all_lanes(&inst.operands), self.type_of_copy(inst.results[0]));
                self.b.emit(op, &operands, &[ty], Vec::new())
            }
        }
    }

    /// Emits `inst` for lane 0 alone.
    pub(super) fn once(&mut self, inst: &Inst) -> Values {
        let operands: Values = inst.operands.iter().map(|operand| self.copies[operand]).collect();
        let results: Vec<_> = inst.results.iter().map(|&result| self.source.ty(result)).collect();
        self.b.emit(inst.op, &operands, &results, Vec::new())
    }

    pub(super) fn shape(&self, value: Value) -> Shape {
        if self.lanes == 1 { Shape::Uniform } else { self.source.shapes.shape(value) }
    }

    pub(super) fn type_of_copy(&self, value: Value) -> Type {
        self.source.ty(value).with_lanes(if self.shape(value) == Shape::Varying { self.lanes } else { 1 })
    }

    /// `value` in every lane.
    pub(super) fn lanes(&mut self, value: Value) -> Value {
        let copy = self.b.splat(self.copies[&value], self.lanes);
        let Shape::Strided(stride) = self.shape(value) else { return copy };
        let ids = self.b.value(Op::LaneIds, &[], self.b.ty(copy));
        let steps = self.b.scalar_with(ScalarOp::Mul, ids, stride.into());
        self.b.scalar(ScalarOp::Add, &[copy, steps])
    }

    pub(super) fn all_lanes(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.lanes(value)).collect()
    }

    /// The copies of `values`, with lanes wherever the value of `targets` that they flow into varies.
    pub(super) fn flowing(&mut self, values: &[Value], targets: &[Value]) -> Values {
        let copy = |(&value, &target)| match self.shape(target) {
            Shape::Varying => self.lanes(value),
            Shape::Uniform | Shape::Strided(_) => self.copies[&value],
        };
        values.iter().zip(targets).map(copy).collect()
    }

    /// `active` in the active lanes, and `inactive` in the others.
    pub(super) fn blend(&mut self, active: Value, inactive: Value) -> Value {
        self.mask.map_or(active, |mask| self.b.select(mask, active, inactive))
    }

    pub(super) fn active_lanes(&mut self) -> Value {
        self.mask.unwrap_or_else(|| self.b.number(Type::BOOL.with_lanes(self.lanes), 1))
    }
}
