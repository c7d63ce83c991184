//! Makes a task read its argument block itself, and reach arrays by arithmetic on addresses.
//!
//! Afterwards the module holds only tasks. A task has one `u64` parameter for each slot of its block, and its only
//! buffers are its own locals and its block's.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Input, inputs};
use crate::ir::ScalarOp::{Add, Le, Mul, Or};
use crate::ir::{
    Builder, Field, FieldId, Function, FunctionKind, Inst, Module, Op, Rewrite, Scalar, Type, Value, Values,
};

const SLOT: Type = Type::of(Scalar::U64);

pub fn run(module: &mut Module) {
    let functions = std::mem::take(&mut module.functions).into_iter().map(|(_, function)| function);
    module.functions = functions.filter(|function| function.kind == FunctionKind::Task).collect();
    module.functions.values_mut().for_each(|task| flatten(task, &module.fields));
}

fn flatten(task: &mut Function, fields: &PrimaryMap<FieldId, Field>) {
    let inputs = inputs(task);
    Builder::edit(task, |b, body| {
        let slots = b.open(&vec![SLOT; inputs.len()]);
        let slots: FxHashMap<_, _> = inputs.into_iter().zip(slots).collect();
        for (position, &param) in body.params.iter().enumerate() {
            if let Some(&slot) = slots.get(&Input::Number(position)) {
                let bits = b.cast(slot, b.ty(param).as_bits().scalar());
                let number = b.bitcast(bits, b.ty(param).scalar());
                b.replace(param, number);
            }
        }
        Flatten { fields, params: body.params.clone(), slots }.splice(b, body);
        b.close(&[])
    });
}

struct Flatten<'a> {
    fields: &'a PrimaryMap<FieldId, Field>,
    params: Values,
    slots: FxHashMap<Input, Value>,
}

impl Rewrite for Flatten<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let lowered = match (inst.op, inst.operands.as_slice()) {
            (Op::Extent(axis), &[buffer]) => {
                let extent = self.extent(b, buffer, axis);
                b.cast(extent, Type::INDEX.scalar())
            }
            (Op::Element, &[buffer, ref indices @ ..])
                if !matches!(b.definition(buffer), Some((Op::Local | Op::Shared, _))) =>
            {
                let indices: Values = indices.iter().map(|&index| b.cast(index, SLOT.scalar())).collect();
                let address = self.address(b, buffer, &indices);
                b.value(Op::Address, &[address], b.ty(inst.results[0]))
            }
            (Op::Disjoint, &[first, second]) => {
                let [first, second] = [first, second].map(|buffer| self.span(b, buffer));
                let orders = [b.scalar(Le, &[first.1, second.0]), b.scalar(Le, &[second.1, first.0])];
                b.scalar(Or, &orders)
            }
            // A `field` is kept for its users to look at, and is then dead.
            _ => return self.keep(b, inst),
        };
        b.replace(inst.results[0], lowered);
    }
}

impl Flatten<'_> {
    /// A buffer that is no local is a field, or else the parameter at some position.
    fn origin(&self, b: &Builder, buffer: Value) -> Result<FieldId, usize> {
        match b.definition(buffer) {
            Some((Op::Field(field), _)) => Ok(field),
            _ => Err(self.params.iter().position(|&param| param == buffer).expect("the buffer is a parameter")),
        }
    }

    fn extent(&self, b: &mut Builder, buffer: Value, axis: u8) -> Value {
        match self.origin(b, buffer) {
            Ok(field) => {
                let length = self.fields[field].shape[usize::from(axis)].fixed();
                b.number(SLOT, length.expect("a task's fields have fixed shapes").into())
            }
            Err(param) => self.slots[&Input::Extent(param, axis)],
        }
    }

    /// `indices` are as wide as an address, and end with the component.
    fn address(&self, b: &mut Builder, buffer: Value, indices: &[Value]) -> Value {
        let ty = b.ty(buffer).as_buffer().expect("it is a buffer");
        let scalars = indices[1..].iter().zip(1..).fold(indices[0], |outer, (&index, axis)| {
            let extent = if axis == ty.rank { b.number(SLOT, ty.width.into()) } else { self.extent(b, buffer, axis) };
            let start = b.scalar(Mul, &[outer, extent]);
            b.scalar(Add, &[start, index])
        });
        let bytes = b.scalar_with(Mul, scalars, ty.scalar.bytes() as i128);
        let base = self.slots[&self.origin(b, buffer).map_or_else(Input::Address, Input::Field)];
        b.scalar(Add, &[base, bytes])
    }

    /// The addresses of its start and its end.
    fn span(&self, b: &mut Builder, buffer: Value) -> (Value, Value) {
        let ty = b.ty(buffer).as_buffer().expect("it is a buffer");
        let mut indices = vec![b.number(SLOT, 0); usize::from(ty.rank) + 1];
        let start = self.address(b, buffer, &indices);
        indices[0] = if ty.rank == 0 { b.number(SLOT, ty.width.into()) } else { self.extent(b, buffer, 0) };
        (start, self.address(b, buffer, &indices))
    }
}
