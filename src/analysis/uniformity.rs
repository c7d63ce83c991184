//! How values differ between iterations that run side by side, in lockstep, on consecutive indices.
//!
//! A shape describes only the lanes that are active where the value is defined. So a counter inside a loop that lanes
//! leave at different times is uniform, while the loop's results vary. A local is uniform if all lanes always put
//! the same in it, so that they can share one.

use cranelift_entity::SecondaryMap;

use super::{Definer, Definitions, Root, Roots};
use crate::ir::{Effect, Function, Inst, Op, Region, ScalarOp, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane.
    Uniform,
    /// An integer that is its value in lane 0 plus this much for each lane, wrapping.
    Strided(i64),
    Varying,
}

impl Shape {
    fn strided(stride: i64) -> Self {
        if stride == 0 { Self::Uniform } else { Self::Strided(stride) }
    }

    fn stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Strided(stride) => Some(stride),
            Self::Varying => None,
        }
    }
}

/// The default has every value uniform, as it is on a single lane.
#[derive(Default)]
pub struct Uniformity(SecondaryMap<Value, Option<Shape>>);

impl Uniformity {
    /// The shapes in `body`, a region of `function`, when `index` counts the lanes. All outside it is uniform.
    pub fn of(function: &Function, body: &Region, index: Value) -> Self {
        let (definitions, roots) = (Definitions::of(function), Roots::of(function));
        let mut solver = Solver { function, definitions, roots, shapes: Self::default(), changed: true };
        solver.shapes.0[index] = Some(Shape::Strided(1));
        while std::mem::take(&mut solver.changed) {
            solver.region(body);
        }
        solver.shapes
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.0[value].unwrap_or(Shape::Uniform)
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.shape(value) == Shape::Uniform
    }

    /// Whether lanes may take different paths through an `if` or a loop.
    pub fn diverges(&self, inst: &Inst) -> bool {
        let deciders = match inst.op {
            Op::If => &inst.operands[..1],
            Op::For => &inst.operands[..2],
            Op::Loop => &inst.regions[0].yields[..1],
            _ => &[],
        };
        !deciders.iter().all(|&value| self.is_uniform(value))
    }
}

/// A value takes the first shape that reaches it, and varies once a different one does.
struct Solver<'a> {
    function: &'a Function,
    definitions: Definitions<'a>,
    roots: Roots,
    shapes: Uniformity,
    changed: bool,
}

impl Solver<'_> {
    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            let shape = match inst.op.effect() {
                Effect::Nested => {
                    self.control(inst);
                    continue;
                }
                Effect::Pure => self.pure(inst),
                Effect::Reads if self.shapes.is_uniform(inst.operands[0]) => Shape::Uniform,
                Effect::Allocates if inst.op == Op::Local => Shape::Uniform,
                Effect::Writes if inst.op == Op::Store && self.are_uniform(&inst.operands) => continue,
                // Each lane does its own atomics and calls.
                Effect::Writes | Effect::Opaque => {
                    self.part_locals(inst);
                    Shape::Varying
                }
                Effect::Reads | Effect::Allocates => Shape::Varying,
            };
            inst.results.iter().for_each(|&result| self.join(result, shape));
        }
    }

    fn are_uniform(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.shapes.is_uniform(value))
    }

    /// Gives each lane its own copy of the body's locals that `inst` writes and that outlive it.
    fn part_locals(&mut self, inst: &Inst) {
        let is_shared = |local| self.shapes.0[local] == Some(Shape::Uniform);
        let written = self.roots.written(inst).into_iter();
        let mut locals: Vec<_> = written
            .filter_map(|root| if let Root::Local(it) = root { is_shared(it).then_some(it) } else { None })
            .collect();
        if !locals.is_empty() {
            inst.walk(&mut |inst| locals.retain(|local| !inst.results.contains(local)));
        }
        locals.into_iter().for_each(|local| self.join(local, Shape::Varying));
    }

    fn join(&mut self, value: Value, shape: Shape) {
        let before = self.shapes.0[value];
        let after = Some(if before.is_none_or(|before| before == shape) { shape } else { Shape::Varying });
        self.shapes.0[value] = after;
        self.changed |= before.is_some() && before != after;
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        from.iter().rev().zip(to.iter().rev()).for_each(|(&from, &to)| self.join(to, self.shapes.shape(from)));
    }

    fn control(&mut self, inst: &Inst) {
        for region in &inst.regions {
            let (counter, carried) = region.params.split_at(usize::from(inst.op == Op::For));
            self.flow(&inst.operands[..counter.len()], counter);
            self.flow(&inst.operands, carried);
            self.region(region);
            self.flow(&region.yields, carried);
            self.flow(if inst.op.is_loop() { carried } else { &region.yields }, &inst.results);
        }
        if self.shapes.diverges(inst) {
            self.part_locals(inst);
            inst.results.iter().for_each(|&result| self.join(result, Shape::Varying));
        }
    }

    fn pure(&self, inst: &Inst) -> Shape {
        if self.are_uniform(&inst.operands) {
            return Shape::Uniform;
        }
        self.stride(inst).map_or(Shape::Varying, Shape::strided)
    }

    fn stride(&self, inst: &Inst) -> Option<i64> {
        let stride = |position: usize| self.shapes.shape(inst.operands[position]).stride();
        let constant = |position: usize| Some(self.definitions.constant_of(inst.operands[position])?.as_int() as i64);
        let (from, to) =
            (self.function.types[inst.operands[0]].scalar(), self.function.types[inst.results[0]].scalar());
        match inst.op {
            Op::Scalar(ScalarOp::Add) => Some(stride(0)?.wrapping_add(stride(1)?)),
            Op::Scalar(ScalarOp::Sub) => Some(stride(0)?.wrapping_sub(stride(1)?)),
            Op::Scalar(ScalarOp::Neg) => Some(stride(0)?.wrapping_neg()),
            Op::Scalar(ScalarOp::Mul) => Some(stride(0)?.wrapping_mul(constant(1)?)),
            Op::Scalar(ScalarOp::Shl) => Some(stride(0)? << constant(1)?.rem_euclid(to.bits().into())),
            // A change of width would not keep the stride across a wrap.
            Op::Cast | Op::Bitcast if from.bits() == to.bits() && !to.is_float() => stride(0),
            _ => None,
        }
    }
}
