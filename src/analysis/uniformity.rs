//! How values differ between iterations that run side by side, in lockstep, on consecutive indices.
//!
//! A shape describes only the lanes that are active where the value is defined. So a counter inside a loop that lanes
//! leave at different times is uniform, while the loop's results vary. A local is uniform if all lanes always put
//! the same in it, so that they can share one.

use cranelift_entity::SecondaryMap;

use super::{Definer, Definitions, Root, Roots};
use crate::ir::{Block, Const, Effect, Function, Inst, Op, Position, Region, ScalarOp, Value};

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
        Self::along(function, body, index, None)
    }

    /// As [`Self::of`], among `lanes` lanes, a power of two, where the first one's `index` is a multiple of that.
    pub fn aligned(function: &Function, body: &Region, index: Value, lanes: u32) -> Self {
        Self::along(function, body, index, Some(lanes))
    }

    /// The shapes in `body` when each of `seeds` has the one given. All else outside it is uniform.
    pub fn seeded(
        function: &Function,
        definitions: &Definitions,
        roots: &Roots,
        body: &Region,
        seeds: impl IntoIterator<Item = (Value, Shape)>,
    ) -> Self {
        let mut shapes = Self::default();
        seeds.into_iter().for_each(|(value, shape)| shapes.0[value] = Some(shape));
        Solver { function, definitions, roots, index: body.params[0], lanes: None, shapes, changed: true }.solve(body)
    }

    fn along(function: &Function, body: &Region, index: Value, lanes: Option<u32>) -> Self {
        let (definitions, roots, mut shapes) = (&Definitions::of(function), &Roots::of(function), Self::default());
        shapes.0[index] = Some(Shape::Strided(1));
        Solver { function, definitions, roots, index, lanes, shapes, changed: true }.solve(body)
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.0[value].unwrap_or(Shape::Uniform)
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.shape(value) == Shape::Uniform
    }

    /// Whether lanes may take different paths through an `if` or a loop.
    pub fn diverges(&self, inst: &Inst) -> bool {
        !inst.deciders().iter().all(|&value| self.is_uniform(value))
    }
}

/// A value takes the first shape that reaches it, and varies once a different one does.
struct Solver<'a> {
    function: &'a Function,
    definitions: &'a Definitions<'a>,
    roots: &'a Roots,
    index: Value,
    /// How many there are, if they are aligned.
    lanes: Option<u32>,
    shapes: Uniformity,
    changed: bool,
}

impl Solver<'_> {
    fn solve(mut self, body: &Region) -> Uniformity {
        while std::mem::take(&mut self.changed) {
            self.region(body);
        }
        self.shapes
    }

    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            let shape = match inst.op.effect() {
                Effect::Nested => {
                    self.control(inst);
                    continue;
                }
                _ if let Op::Cooperate(block) = inst.op => {
                    self.position(block, inst);
                    continue;
                }
                Effect::Pure => self.pure(inst),
                _ if self.is_common(inst) => Shape::Uniform,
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

    /// Whether all the lanes lie in one aligned group of `width`.
    fn are_within(&self, width: u8) -> bool {
        self.lanes.is_some_and(|lanes| lanes <= width.into())
    }

    /// Whether the threads of a block make `inst` give the same to every lane.
    fn is_common(&self, inst: &Inst) -> bool {
        let is_uniform = |operand: usize| self.shapes.is_uniform(inst.operands[operand]);
        match inst.op {
            Op::Shared => true,
            Op::Shuffle(width) => is_uniform(0) || is_uniform(1) && self.are_within(width),
            Op::Vote(width) => self.are_within(width),
            _ => false,
        }
    }

    fn position(&mut self, block: Block, cooperate: &Inst) {
        let is_known = |position: &Position| position.thread == self.index;
        let varying = match Position::new(&cooperate.results).filter(is_known) {
            Some(_) if block.subgroup.is_none_or(|lanes| self.are_within(lanes)) => &[][..],
            Some(position) => &[position.lanes],
            None => &cooperate.results,
        };
        varying.iter().for_each(|&value| self.join(value, Shape::Varying));
    }

    /// Whether `value` counts the lanes, from a multiple of their number.
    fn is_aligned(&self, value: Value, lanes: u32) -> bool {
        let is_step = |step| {
            self.shapes.is_uniform(step) && self.definitions.common_factor(&[step], lanes.into()) == u64::from(lanes)
        };
        match self.definitions.definition(value) {
            Some((Op::Scalar(ScalarOp::Add), &[x, y])) => {
                is_step(y) && self.is_aligned(x, lanes) || is_step(x) && self.is_aligned(y, lanes)
            }
            Some((Op::Scalar(ScalarOp::And), &[x, mask])) => {
                let keeps_lane = |mask: Const| (!mask.bits()).is_multiple_of(lanes.into());
                self.definitions.constant_of(mask).is_some_and(keeps_lane) && self.is_aligned(x, lanes)
            }
            _ => value == self.index,
        }
    }

    /// The stride of some of the bits of an aligned value, whose low ones are the lane and whose others are uniform.
    fn stride_of_bits(&self, inst: &Inst) -> Option<i64> {
        let lanes = self.lanes.filter(|&lanes| self.is_aligned(inst.operands[0], lanes))?;
        let constant = self.definitions.constant_of(inst.operands[1])?.bits();
        match (inst.op, constant % u64::from(lanes)) {
            (Op::Scalar(ScalarOp::Shr), _) => (constant % 32 >= lanes.ilog2().into()).then_some(0),
            (_, 0) => Some(0),
            (_, low) => (low + 1 == u64::from(lanes)).then_some(1),
        }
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
            Op::Scalar(ScalarOp::And | ScalarOp::Shr) => self.stride_of_bits(inst),
            // A change of width would not keep the stride across a wrap.
            Op::Cast | Op::Bitcast if from.bits() == to.bits() && !to.is_float() => stride(0),
            _ => None,
        }
    }
}
