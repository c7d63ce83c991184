//! The argument block, variables, and accesses. Arrays are reached by their device addresses.

use qdc_bundle::Feature;
use rspirv::dr::Operand;
use rspirv::spirv::{self, MemoryAccess, MemorySemantics, Scope, StorageClass, Word};

use super::task::Lowering;
use super::writer::{Writer, ids};
use crate::backend::by_class;
use crate::ir::{Inst, Op, Scalar, ScalarOp};

struct Pointer {
    id: Word,
    class: StorageClass,
    scalar: Scalar,
}

impl Pointer {
    /// The operands of a load, or of a store of `stored`. Only an address needs its alignment stated.
    fn operands(&self, stored: &[Word]) -> Vec<Operand> {
        let mut operands = ids(&[&[self.id], stored].concat());
        if self.class == StorageClass::PhysicalStorageBuffer {
            operands.extend([MemoryAccess::ALIGNED.into(), Operand::LiteralBit32(self.scalar.bytes() as u32)]);
        }
        operands
    }
}

impl Writer {
    /// Loads every slot of the argument block.
    pub fn arguments(&mut self, count: usize) -> Vec<Word> {
        if count == 0 {
            return Vec::new();
        }
        let (pushed, whole) = (self.slots_type(1), self.slots_type(count as u32));
        let pushed = self.variable(StorageClass::PushConstant, pushed);
        let address = self.slot(StorageClass::PushConstant, pushed, 0);
        let block = self.dereference(address, whole);
        (0..count as u32).map(|position| self.slot(StorageClass::PhysicalStorageBuffer, block, position)).collect()
    }

    fn slot(&mut self, class: StorageClass, block: Word, position: u32) -> Word {
        let position = self.word(position);
        let pointer = self.member(class, block, position, Scalar::U64);
        self.load(&pointer)
    }

    fn dereference(&mut self, address: Word, pointee: Word) -> Word {
        let ty = self.pointer_type(StorageClass::PhysicalStorageBuffer, pointee);
        self.typed(spirv::Op::ConvertUToPtr, ty, ids(&[address]))
    }

    fn member(&mut self, class: StorageClass, whole: Word, position: Word, scalar: Scalar) -> Pointer {
        let pointee = self.number_type(scalar);
        let ty = self.pointer_type(class, pointee);
        Pointer { id: self.typed(spirv::Op::AccessChain, ty, ids(&[whole, position])), class, scalar }
    }

    fn load(&mut self, pointer: &Pointer) -> Word {
        let ty = self.number_type(pointer.scalar);
        self.typed(spirv::Op::Load, ty, pointer.operands(&[]))
    }

    fn atomic(&mut self, op: Op, &Pointer { id, scalar, .. }: &Pointer, inputs: &[Word]) -> Word {
        use spirv::Op::*;

        match scalar {
            Scalar::F32 => self.require(Feature::Float32AtomicAdd),
            Scalar::F64 => self.require(Feature::Float64AtomicAdd),
            Scalar::I64 | Scalar::U64 => self.require(Feature::Int64Atomics),
            _ => {}
        }
        let (device, relaxed) = (self.word(Scope::Device as u32), self.word(MemorySemantics::RELAXED.bits()));
        let instruction = match op {
            Op::CompareExchange => {
                let (expected, new) = (inputs[0], inputs[1]);
                return self.value(AtomicCompareExchange, scalar, &[id, device, relaxed, relaxed, new, expected]);
            }
            Op::AtomicLoad => AtomicLoad,
            Op::Exchange => AtomicExchange,
            Op::Atomic(ScalarOp::Add) => by_class(scalar, [AtomicIAdd, AtomicIAdd, AtomicFAddEXT]),
            Op::Atomic(ScalarOp::Min) => by_class(scalar, [AtomicSMin, AtomicUMin, AtomicFMinEXT]),
            Op::Atomic(ScalarOp::Max) => by_class(scalar, [AtomicSMax, AtomicUMax, AtomicFMaxEXT]),
            Op::Atomic(ScalarOp::And) => AtomicAnd,
            Op::Atomic(ScalarOp::Or) => AtomicOr,
            Op::Atomic(ScalarOp::Xor) => AtomicXor,
            _ => unreachable!("a shader has no {op:?}"),
        };
        self.value(instruction, scalar, &[&[id, device, relaxed], inputs].concat())
    }
}

fn storage_class(allocation: Op) -> StorageClass {
    if allocation == Op::Shared { StorageClass::Workgroup } else { StorageClass::Function }
}

impl Lowering<'_> {
    pub fn allocate(&mut self, inst: &Inst) -> Word {
        let buffer = self.task.types[inst.results[0]].as_buffer().expect("verified to be a buffer");
        let ty = self.out.array_type(buffer.scalar, buffer.width);
        self.out.variable(storage_class(inst.op), ty)
    }

    /// Returns the old value, unless it is a store.
    ///
    /// The pointer is made only now. The IR may compute one that is out of bounds and never use it; SPIR-V may not.
    pub fn access(&mut self, inst: &Inst) -> Option<Word> {
        let definition = |value| self.definitions.inst(value).expect("a shader's parameters are numbers");
        let (origin, scalar) = (definition(inst.operands[0]), self.scalar(inst.operands[0]));
        let pointer = match *origin.operands {
            [address] => {
                let pointee = self.out.number_type(scalar);
                let id = self.out.dereference(self.ids[address], pointee);
                Pointer { id, class: StorageClass::PhysicalStorageBuffer, scalar }
            }
            [buffer, component] => {
                self.out.member(storage_class(definition(buffer).op), self.ids[buffer], self.ids[component], scalar)
            }
            _ => unreachable!("a shader's pointers are addresses, and components of its own buffers"),
        };
        let inputs = self.read(&inst.operands[1..]);
        match inst.op {
            Op::Load => Some(self.out.load(&pointer)),
            Op::Store => {
                self.out.effect(spirv::Op::Store, pointer.operands(&inputs));
                None
            }
            op => Some(self.out.atomic(op, &pointer, &inputs)),
        }
    }
}
