//! The argument block, and the buffers that a thread or a block has to itself.

use std::num::NonZeroU32;

use naga::{AddressSpace, ArraySize, Expression, ResourceBinding, StructMember, TypeInner};

use super::task::Lowering;
use super::writer::{Expr, Writer, naga_scalar};
use crate::ir::{Inst, Op, Scalar};

pub const BLOCK_BINDING: ResourceBinding = ResourceBinding { group: 0, binding: 0 };

impl Writer<'_> {
    /// Loads every slot of the argument block.
    pub fn arguments(&mut self, count: u32) -> Vec<Expr> {
        if count == 0 {
            return Vec::new();
        }
        let ty = self.number_type(Scalar::U64);
        let members =
            (0..count).map(|slot| StructMember { name: Some("slot".into()), ty, binding: None, offset: 8 * slot });
        let ty = self.ty(TypeInner::Struct { members: members.collect(), span: 8 * count });
        let block = self.global("arguments", AddressSpace::Uniform, Some(BLOCK_BINDING), ty);
        let slot = |position| {
            let pointer = self.member(block, position);
            self.load(pointer)
        };
        (0..count).map(slot).collect()
    }
}

impl Lowering<'_> {
    pub fn allocate(&mut self, inst: &Inst) -> Expr {
        let buffer = self.task.types[inst.results[0]].as_buffer().expect("verified to be a buffer");
        let size = ArraySize::Constant(NonZeroU32::new(buffer.width).expect("an element has components"));
        let is_in_buffer = |pointer| self.definitions.inst(pointer).is_some_and(|it| it.operands[0] == inst.results[0]);
        let has_atomics =
            inst.op == Op::Shared && self.task.body.any(&mut |it| it.op.is_atomic() && is_in_buffer(it.operands[0]));
        let element = if has_atomics { TypeInner::Atomic } else { TypeInner::Scalar };
        let ty = self.out.array_type(element(naga_scalar(buffer.scalar)), size);
        if inst.op == Op::Local {
            return self.out.local(ty);
        }
        self.out.global(&format!("shared{}", inst.results[0].as_u32()), AddressSpace::WorkGroup, None, ty)
    }

    /// Returns the old value, unless it is a store.
    pub fn access(&mut self, inst: &Inst) -> Option<Expr> {
        let origin = self.definitions.inst(inst.operands[0]).expect("a shader's parameters are numbers");
        let (scalar, inputs) = (self.scalar(inst.operands[0]), self.read(&inst.operands[1..]));
        let pointer = match self.read(&origin.operands)[..] {
            [address] => return self.out.heap_access(inst.op, scalar, address, &inputs),
            [base, index] => {
                // naga refuses a constant index that is out of bounds, even where it is never reached.
                let index = self.out.bitcast(index, Scalar::I32, Scalar::U32);
                self.out.emit(Expression::Access { base, index })
            }
            _ => unreachable!("a shader's pointers are addresses, and components of its own buffers"),
        };
        match inst.op {
            Op::Load => return Some(self.out.load(pointer)),
            Op::Store => self.out.store(pointer, inputs[0]),
            op => return Some(self.out.atomic(op, scalar, pointer, &inputs)),
        }
        None
    }
}
