//! Emits the body of a parallel loop for a vector of iterations.
//!
//! Invariant: the copy of a varying value has lanes. That of a uniform or strided value is what lane 0 holds, or would
//! hold if it were active. A pointer that is not uniform has no copy: each access through it works out its own.

use rustc_hash::FxHashMap;

use super::atomics::Batch;
use super::queue::Columns;
use super::source::Source;
use super::sums::Sums;
use crate::analysis::Shape;
use crate::ir::{Builder, Function, FunctionKind, Inst, Op, Region, ScalarOp, Type, Value, Values};
use crate::passes::counting::RUN_PARAMS;
use crate::passes::totals::Totals;

/// What all the code of a task's `run` shares.
pub struct Run {
    pub copies: FxHashMap<Value, Value>,
    pub totals: Totals,
    pub columns: Columns,
    /// Its parameters in the launch ABI.
    pub range: [Value; 2],
    pub is_alone: Value,
}

impl Run {
    pub fn start(b: &mut Builder, copies: FxHashMap<Value, Value>) -> Self {
        let [begin, end, is_alone] = RUN_PARAMS.map(|ty| b.fresh(ty));
        Self { copies, totals: Totals::default(), columns: Columns::default(), range: [begin, end], is_alone }
    }

    pub fn finish(self, mut b: Builder, name: String) -> Function {
        self.totals.collect(&mut b).into_iter().for_each(|total| total.publish(&mut b));
        let mut function = b.finish(name, FunctionKind::Func, &[]);
        function.body.params.extend(self.range.into_iter().chain([self.is_alone]));
        function
    }
}

pub struct Widen<'w, 'a> {
    pub b: &'w mut Builder,
    pub source: &'a Source<'a>,
    /// The inner loops that take lanes of their own, if there is only one here.
    pub sums: Option<&'a Sums<'a>>,
    pub run: &'w mut Run,
    pub lanes: u8,
    /// The active lanes, unless all are.
    pub mask: Option<Value>,
}

impl<'a> Widen<'_, 'a> {
    pub fn iteration(&mut self, indices: &[Value]) {
        self.splice(self.source.body(), indices);
    }

    /// Emits the instructions of `region`, with `args` as the copies of its parameters.
    pub(super) fn splice(&mut self, region: &'a Region, args: &[Value]) {
        self.bind(&region.params, args);
        self.insts(&region.insts);
    }

    pub(super) fn insts(&mut self, insts: impl IntoIterator<Item = &'a Inst>) {
        let (outer, mut batch) = (self.b.loc, Batch::default());
        for inst in insts {
            let joins = inst.op.is_atomic() && !matches!(inst.op, Op::Accumulate(_));
            if !joins && !inst.op.is_pure() {
                self.flush(&mut batch);
            }
            self.b.loc = inst.loc;
            let results = if joins { self.atomic(inst, &mut batch) } else { self.inst(inst) };
            self.bind(&inst.results, &results);
        }
        self.flush(&mut batch);
        self.b.loc = outer;
    }

    pub(super) fn bind(&mut self, values: &[Value], copies: &[Value]) {
        self.run.copies.extend(values.iter().copied().zip(copies.iter().copied()));
    }

    pub(super) fn copies(&self, values: &[Value]) -> Values {
        values.iter().map(|value| self.run.copies[value]).collect()
    }

    fn inst(&mut self, inst: &'a Inst) -> Values {
        match inst.op {
            Op::For if let Some(sum) = self.sums.and_then(|sums| sums.0.get(inst.results.first()?)) => {
                self.sum(sum, inst)
            }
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
        let operands = self.copies(&inst.operands);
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
        let copy = self.b.splat(self.run.copies[&value], self.lanes);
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
            Shape::Uniform | Shape::Strided(_) => self.run.copies[&value],
        };
        values.iter().zip(targets).map(copy).collect()
    }

    /// `active` in the active lanes, and `inactive` in the others.
    pub(super) fn blend(&mut self, active: Value, inactive: Value) -> Value {
        self.mask.map_or(active, |mask| self.b.select(mask, active, inactive))
    }

    pub(super) fn active_among(&mut self, lanes: Value) -> Value {
        self.mask.map_or(lanes, |mask| self.b.scalar(ScalarOp::And, &[mask, lanes]))
    }

    pub(super) fn active_lanes(&mut self) -> Value {
        self.mask.unwrap_or_else(|| self.b.number(Type::BOOL.with_lanes(self.lanes), 1))
    }
}
