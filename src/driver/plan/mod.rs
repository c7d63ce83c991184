//! Turns a kernel or a routine that only launches tasks into a launch plan.
//!
//! Invariant: each value that the host computes has a register of its own, so the address of a temporary stays in one
//! for as long as it can be used. Locals share scratch memory only if one is dead before the other is declared.

mod launch;

use itertools::Itertools;
use qdc_bundle::{Log, Operand, Operation, Plan, Signature, Step};
use rustc_hash::FxHashMap;

use super::signature::origins;
use crate::analysis::{Root, Roots};
use crate::ir::{FieldId, FuncId, Function, Inst, Module, Op, Region, Scalar, Size, Value};
use crate::passes::FloatMode;

const SCRATCH_ALIGNMENT: u32 = 8;
const ALWAYS: Operand = Operand::Constant(0);

/// What all of a bundle's plans refer to.
#[derive(Clone, Copy)]
pub struct Whole<'a> {
    pub module: &'a Module,
    /// In the order of the index.
    pub tasks: &'a [FuncId],
    pub log: &'a Log,
    pub floats: FloatMode,
}

pub fn of(whole: Whole, entry: FuncId, signature: &Signature) -> Plan {
    let function = &whole.module.functions[entry];
    let argument = |((param, component), &value)| match function.types[value].as_buffer() {
        Some(buffer) => Held {
            slot: Operand::Address { param },
            extents: (0..buffer.rank).map(|axis| Operand::Extent { param, axis }).collect(),
        },
        None => Operand::Value { param, component }.into(),
    };
    let params = &function.body.params;
    let values = params.iter().copied().zip(origins(signature).zip(params).map(argument)).collect();
    let (plan, roots) = (Plan::default(), Roots::of(function));
    let mut planner = Planner { whole, plan, function, roots, values, scratch_bytes: 0 };
    let results = planner.region(&function.body);
    Plan { results, ..planner.plan }
}

/// A number, a pointer, or the address and extents of a buffer.
#[derive(Clone)]
struct Held {
    slot: Operand,
    extents: Vec<Operand>,
}

impl From<Operand> for Held {
    fn from(slot: Operand) -> Self {
        Self { slot, extents: Vec::new() }
    }
}

struct Planner<'a> {
    whole: Whole<'a>,
    plan: Plan,
    function: &'a Function,
    roots: Roots,
    values: FxHashMap<Value, Held>,
    /// How much is in use.
    scratch_bytes: u32,
}

impl Planner<'_> {
    fn region(&mut self, region: &Region) -> Vec<Operand> {
        self.insts(&region.insts);
        self.slots(&region.yields)
    }

    fn insts(&mut self, insts: &[Inst]) {
        let mut last_uses = FxHashMap::default();
        for (position, inst) in insts.iter().enumerate() {
            inst.walk_uses(&mut |value| last_uses.extend(self.roots.get(value).map(|root| (root, position))));
        }
        let (outer, mut needed_until) = (self.scratch_bytes, 0);
        for (position, inst) in insts.iter().enumerate() {
            if inst.op == Op::Local {
                needed_until = needed_until.max(*last_uses.get(&Root::Local(inst.results[0])).unwrap_or(&0));
            }
            let results = self.inst(inst);
            self.values.extend(inst.results.iter().copied().zip(results));
            if position >= needed_until {
                self.scratch_bytes = outer;
            }
        }
    }

    fn field(&self, field: FieldId) -> Held {
        let shape = self.whole.module.fields[field].shape.iter().map(|&size| match size {
            Size::Fixed(length) => Operand::Constant(length.into()),
            Size::Formula(formula) => Operand::Formula { formula },
        });
        Held { slot: Operand::Field { field: field.as_u32() }, extents: shape.collect() }
    }

    fn slots(&self, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|value| self.values[value].slot).collect()
    }

    fn inst(&mut self, inst: &Inst) -> Vec<Held> {
        let args = self.slots(&inst.operands);
        let scalar_of = |value: &Value| self.function.types[*value].scalar();
        let (from, into) = (inst.operands.first().map(scalar_of), inst.results.first().map(scalar_of));
        let slots = match (inst.op, from, into) {
            (Op::Field(field), ..) => return vec![self.field(field)],
            (Op::View, ..) => return vec![Held { slot: args[0], extents: args[1..].to_vec() }],
            (Op::Const(constant), ..) => vec![Operand::Constant(constant.bits())],
            (Op::Formula(formula), ..) => vec![Operand::Formula { formula }],
            (Op::Base | Op::Bitcast, ..) => args,
            (Op::Extent(axis), ..) => vec![self.values[&inst.operands[0]].extents[usize::from(axis)]],
            (Op::Local, ..) => vec![self.scratch(inst.results[0])],
            (Op::Element, ..) => vec![self.element(inst.operands[0], &args[1..])],
            (Op::Temporary, ..) => vec![self.define(|to| Step::Allocate { bytes: args[0], to })],
            (Op::Scalar(op), Some(scalar), _) => {
                let operation = Operation::from_name(op.name()).expect("a routine has only the host's ops");
                vec![self.compute(operation, scalar, [args[0], args[args.len() - 1]])]
            }
            (Op::Host(operation), Some(scalar), _) => vec![self.compute(operation, scalar, [args[0], args[1]])],
            (Op::Cast, Some(from), Some(into)) => vec![self.convert(args[0], from, into)],
            (Op::Select, ..) => self.branch(args[0], 1, |_, arm| vec![args[1 + arm]]),
            (Op::Load, Some(scalar), _) => self.load(args[0], scalar, inst.results.len()),
            (Op::Store, Some(scalar), _) => self.store(args[0], scalar, &args[1..]),
            (Op::If, ..) => self.branch(args[0], inst.results.len(), |this, arm| this.region(&inst.regions[arm])),
            (Op::Loop, ..) if let Some((body, flag)) = self.device_loop(inst) => self.leave_to_device(body, flag),
            (Op::Loop, ..) => self.repeat(&inst.regions[0], &args),
            (Op::Disjoint, ..) => vec![self.apart(&inst.operands)],
            (Op::Pick(dispatcher), ..) => {
                vec![self.define(|to| Step::Pick { dispatcher, geometry: args[0], compatible: args[1], to })]
            }
            (Op::Picked, ..) => self.effect(Step::Picked),
            (Op::Launch(task), ..) => self.launch(task, &inst.operands),
            (Op::Say(message), ..) => self.effect(Step::Say { message, args }),
            (Op::Zero(field), ..) => self.effect(Step::Zero { field: field.as_u32() }),
            (Op::Push(stack), ..) => self.effect(Step::Push { stack, values: args }),
            (Op::Pop(stack), ..) => {
                let to = self.registers(inst.results.len());
                self.effect(Step::Pop { stack, to: to.clone() });
                to.into_iter().map(Operand::Register).collect()
            }
            (op, ..) => unreachable!("`{}` does not run on the host", op.name()),
        };
        slots.into_iter().map(Held::from).collect()
    }

    fn effect(&mut self, step: Step) -> Vec<Operand> {
        self.plan.steps.push(step);
        Vec::new()
    }

    fn registers(&mut self, count: usize) -> Vec<u32> {
        let first = self.plan.registers;
        self.plan.registers += count as u32;
        (first..self.plan.registers).collect()
    }

    fn define(&mut self, step: impl FnOnce(u32) -> Step) -> Operand {
        let to = self.registers(1)[0];
        self.plan.steps.push(step(to));
        Operand::Register(to)
    }

    fn assign(&mut self, registers: &[u32], values: &[Operand]) {
        self.plan.steps.extend(registers.iter().zip(values).map(|(&to, &value)| Step::Move { value, to }));
    }

    fn compute(&mut self, operation: Operation, scalar: Scalar, args: [Operand; 2]) -> Operand {
        match (operation, args) {
            (Operation::Add, [Operand::Scratch { offset }, Operand::Constant(more)]) => {
                Operand::Scratch { offset: offset + more as u32 }
            }
            _ if scalar.is_float() => self.define(|to| Step::Compute { operation, scalar, args, to }),
            (_, [Operand::Constant(a), Operand::Constant(b)]) => Operand::Constant(operation.evaluate(scalar, [a, b])),
            (Operation::Add, [one, Operand::Constant(0)]) | (Operation::Mul, [one, Operand::Constant(1)]) => one,
            _ => self.define(|to| Step::Compute { operation, scalar, args, to }),
        }
    }

    fn convert(&mut self, value: Operand, from: Scalar, into: Scalar) -> Operand {
        match value {
            Operand::Constant(slot) => Operand::Constant(qdc_bundle::convert(slot, from, into)),
            _ => self.define(|to| Step::Convert { value, from, into, to }),
        }
    }

    fn scratch(&mut self, local: Value) -> Operand {
        let (local, offset) =
            (self.function.types[local].as_buffer().expect("a local is a buffer"), self.scratch_bytes);
        self.scratch_bytes += (local.width * local.scalar.bytes() as u32).next_multiple_of(SCRATCH_ALIGNMENT);
        self.plan.scratch_bytes = self.plan.scratch_bytes.max(self.scratch_bytes);
        Operand::Scratch { offset }
    }

    /// `indices` ends with the component. Where it is accessed none is negative, so each slot is its `i64` too.
    fn element(&mut self, buffer: Value, indices: &[Operand]) -> Operand {
        let ty = self.function.types[buffer].as_buffer().expect("verified to be a buffer");
        let Held { slot: base, extents } = self.values[&buffer].clone();
        let extents = extents.into_iter().chain([Operand::Constant(ty.width.into())]).skip(1);
        let scalars = indices[1..].iter().zip(extents).fold(indices[0], |outer, (&index, extent)| {
            let start = self.compute(Operation::Mul, Scalar::I64, [outer, extent]);
            self.compute(Operation::Add, Scalar::I64, [start, index])
        });
        self.advance(base, scalars, ty.scalar)
    }

    fn advance(&mut self, address: Operand, count: Operand, scalar: Scalar) -> Operand {
        let bytes = self.compute(Operation::Mul, Scalar::I64, [count, Operand::Constant(scalar.bytes() as u64)]);
        self.compute(Operation::Add, Scalar::I64, [address, bytes])
    }

    fn load(&mut self, first: Operand, scalar: Scalar, count: usize) -> Vec<Operand> {
        let load = |step| {
            let address = self.advance(first, Operand::Constant(step), scalar);
            self.define(|to| Step::Load { address, scalar, to })
        };
        (0..count as u64).map(load).collect()
    }

    fn store(&mut self, first: Operand, scalar: Scalar, values: &[Operand]) -> Vec<Operand> {
        for (&value, step) in values.iter().zip(0..) {
            let address = self.advance(first, Operand::Constant(step), scalar);
            self.plan.steps.push(Step::Store { address, scalar, value });
        }
        Vec::new()
    }

    /// Emits a jump that is taken if `unless` is zero. Gives its position, for [`Self::land`].
    fn jump(&mut self, unless: Operand) -> usize {
        self.plan.steps.push(Step::Jump { unless, target: 0 });
        self.plan.steps.len() - 1
    }

    /// Makes the jump at `position` lead to the next step.
    fn land(&mut self, position: usize) {
        let next = self.plan.steps.len() as u32;
        if let Step::Jump { target, .. } = &mut self.plan.steps[position] {
            *target = next;
        }
    }

    /// `arm` emits the first arm or the second, and gives its `count` results.
    fn branch(
        &mut self,
        condition: Operand,
        count: usize,
        arm: impl Fn(&mut Self, usize) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let (results, otherwise) = (self.registers(count), self.jump(condition));
        let yields = arm(self, 0);
        self.assign(&results, &yields);
        let exit = self.jump(ALWAYS);
        self.land(otherwise);
        let yields = arm(self, 1);
        self.assign(&results, &yields);
        self.land(exit);
        results.into_iter().map(Operand::Register).collect()
    }

    /// The next values get registers of their own, as they may be a permutation of the present ones.
    fn repeat(&mut self, body: &Region, initial: &[Operand]) -> Vec<Operand> {
        let (next, present) = (self.registers(initial.len()), self.registers(initial.len()));
        let read = |registers: &[u32]| registers.iter().copied().map(Operand::Register).collect_vec();
        self.assign(&next, initial);
        let target = self.plan.steps.len() as u32;
        self.assign(&present, &read(&next));
        self.values.extend(body.params.iter().copied().zip(read(&present).into_iter().map(Held::from)));
        let yields = self.region(body);
        self.assign(&next, &yields[1..]);
        let exit = self.jump(yields[0]);
        self.plan.steps.push(Step::Jump { unless: ALWAYS, target });
        self.land(exit);
        read(&next)
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use qdc_bundle::{Operation, Scalar};

    use crate::ir::{Const, ScalarOp};

    fn samples(scalar: Scalar) -> Vec<Const> {
        if scalar.is_float() {
            return [0.1, -0.5, 1.0, 2.5, -7.25, 1e300].map(|real| Const::float(scalar, real)).into();
        }
        [0, 1, -1, 2, -7, 63, 64, i64::MIN, i64::MAX].map(|int| Const::int(scalar, int.into())).into()
    }

    /// Passes fold a routine's arithmetic by the IR's table, and the loader does the rest by its own.
    #[test]
    fn the_loader_computes_as_the_ir_does() {
        let ops = ScalarOp::ALL.iter().filter(|op| !matches!(op, ScalarOp::MulAdd | ScalarOp::RsqrtEstimate));
        let types = [Scalar::U1, Scalar::I32, Scalar::I64, Scalar::U64, Scalar::F64];
        for (&op, scalar) in iproduct!(ops, types).filter(|(op, scalar)| op.accepts(*scalar)) {
            let operation = Operation::from_name(op.name()).unwrap_or_else(|| panic!("no {op:?}"));
            for (a, b) in iproduct!(samples(scalar), samples(scalar)) {
                let folded = op.evaluate(&[a, b][..op.arity()]);
                let run = Const::from_bits(folded.scalar(), operation.evaluate(scalar, [a.bits(), b.bits()]));
                // The two have different libraries of functions.
                let are_close = |a: f64, b: f64| a.to_bits().abs_diff(b.to_bits()) <= 2 || a.is_nan() && b.is_nan();
                let agree = run == folded || run.scalar().is_float() && are_close(run.as_float(), folded.as_float());
                assert!(agree, "{op:?} of {a:?} and {b:?}: {run:?}, not {folded:?}");
            }
        }
    }
}
