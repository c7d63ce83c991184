//! A SPIR-V module under construction, with one function.
//!
//! Integer types are all declared unsigned: in SPIR-V it is the instruction that decides what the top bit means.

use std::collections::BTreeSet;

use qdc_bundle::Feature;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, GlslStd450Op,
    MemoryModel, Op, Scope, StorageClass, Word,
};
use rustc_hash::FxHashMap;

use super::{Shader, Specials};
use crate::ir::{Const, Scalar};

pub struct Writer {
    builder: Builder,
    /// Types and constants, by the instruction that declares each.
    declared: FxHashMap<(Op, Option<Word>, Vec<Operand>), Word>,
    builtins: FxHashMap<BuiltIn, Word>,
    /// The variables outside the function, which the entry point has to list.
    globals: Vec<Word>,
    features: BTreeSet<Feature>,
    /// The float controls that the types declared so far have a use for, and the width that each is about.
    float_controls: BTreeSet<(Feature, u32)>,
    glsl: Word,
    main: Word,
}

/// A block that has been begun.
#[derive(Clone, Copy)]
pub struct Block {
    pub label: Word,
    position: usize,
}

pub fn ids(words: &[Word]) -> Vec<Operand> {
    words.iter().copied().map(Operand::IdRef).collect()
}

impl Writer {
    pub fn new() -> Self {
        let mut builder = Builder::new();
        builder.set_version(1, 5);
        builder.memory_model(AddressingModel::PhysicalStorageBuffer64, MemoryModel::GLSL450);
        let glsl = builder.ext_inst_import("GLSL.std.450");
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, FunctionControl::NONE, signature).expect("it is the first");
        builder.begin_block(None).expect("the function is open");
        let (declared, builtins, globals, features, float_controls) = Default::default();
        Self { builder, declared, builtins, globals, features, float_controls, glsl, main }
    }

    pub fn finish(self, threads: u32, specials: Specials) -> Shader {
        let Self { mut builder, mut features, main, .. } = self;
        builder.ret().and_then(|()| builder.end_function()).expect("a block is open");
        builder.entry_point(ExecutionModel::GLCompute, main, "main", self.globals);
        builder.execution_mode(main, ExecutionMode::LocalSize, [threads, 1, 1]);
        for (feature, width) in self.float_controls.into_iter().filter(|_| specials == Specials::Preserved) {
            features.insert(feature);
            builder.execution_mode(main, ExecutionMode::SignedZeroInfNanPreserve, [width]);
        }
        let baseline = [Capability::Shader, Capability::Int64, Capability::PhysicalStorageBufferAddresses];
        let capabilities: BTreeSet<_> = features.iter().copied().map(capability).chain(baseline).collect();
        capabilities.into_iter().for_each(|capability| builder.capability(capability));
        if features.contains(&Feature::Float32AtomicAdd) || features.contains(&Feature::Float64AtomicAdd) {
            builder.extension("SPV_EXT_shader_atomic_float_add");
        }
        Shader { module: builder.module(), features }
    }

    pub fn require(&mut self, feature: Feature) {
        self.features.insert(feature);
    }

    /// An id that the caller will define.
    pub fn id(&mut self) -> Word {
        self.builder.id()
    }

    pub fn decorate(&mut self, target: Word, decoration: Decoration) {
        self.builder.decorate(target, decoration, []);
    }

    fn declare(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        *self.declared.entry((op, ty, operands)).or_insert_with_key(|(_, _, operands)| {
            let id = self.builder.id();
            let declaration = Instruction::new(op, ty, Some(id), operands.clone());
            self.builder.insert_types_global_values(InsertPoint::End, declaration);
            id
        })
    }

    pub fn number_type(&mut self, scalar: Scalar) -> Word {
        let width = Operand::LiteralBit32(scalar.bits());
        let control = match scalar {
            Scalar::U1 => return self.declare(Op::TypeBool, None, Vec::new()),
            Scalar::F32 => Feature::Float32Specials,
            Scalar::F64 => {
                self.require(Feature::Float64);
                Feature::Float64Specials
            }
            _ => return self.declare(Op::TypeInt, None, vec![width, Operand::LiteralBit32(0)]),
        };
        self.float_controls.insert((control, scalar.bits()));
        self.declare(Op::TypeFloat, None, vec![width])
    }

    pub fn array_type(&mut self, scalar: Scalar, length: u32) -> Word {
        let operands = ids(&[self.number_type(scalar), self.word(length)]);
        self.declare(Op::TypeArray, None, operands)
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.declare(Op::TypePointer, None, vec![class.into(), Operand::IdRef(pointee)])
    }

    /// A structure of `count` consecutive `u64`s, laid out for the host to write and the shader to read.
    pub fn slots_type(&mut self, count: u32) -> Word {
        let (id, slot) = (self.id(), self.number_type(Scalar::U64));
        self.builder.type_struct_id(Some(id), (0..count).map(|_| slot));
        self.decorate(id, Decoration::Block);
        for member in 0..count {
            self.builder.member_decorate(id, member, Decoration::Offset, [Operand::LiteralBit32(8 * member)]);
            self.builder.member_decorate(id, member, Decoration::NonWritable, []);
        }
        id
    }

    pub fn constant(&mut self, constant: Const) -> Word {
        let ty = Some(self.number_type(constant.scalar()));
        match (constant.scalar().bits(), constant.bits()) {
            (1, 0) => self.declare(Op::ConstantFalse, ty, Vec::new()),
            (1, _) => self.declare(Op::ConstantTrue, ty, Vec::new()),
            (64, bits) => self.declare(Op::Constant, ty, vec![Operand::LiteralBit64(bits)]),
            (_, bits) => self.declare(Op::Constant, ty, vec![Operand::LiteralBit32(bits as u32)]),
        }
    }

    pub fn number(&mut self, scalar: Scalar, value: i128) -> Word {
        self.constant(Const::int(scalar, value))
    }

    pub fn word(&mut self, value: u32) -> Word {
        self.number(Scalar::U32, value.into())
    }

    pub fn variable(&mut self, class: StorageClass, ty: Word) -> Word {
        let (ty, id) = (self.pointer_type(class, ty), self.id());
        let variable = Instruction::new(Op::Variable, Some(ty), Some(id), vec![class.into()]);
        if class == StorageClass::Function {
            self.prepend(0, variable);
        } else {
            self.builder.insert_types_global_values(InsertPoint::End, variable);
            self.globals.push(id);
        }
        id
    }

    /// The value of a builtin, or its first coordinate if it has three.
    pub fn builtin(&mut self, builtin: BuiltIn) -> Word {
        let word = self.number_type(Scalar::U32);
        let has_axes = matches!(builtin, BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups);
        let vector = vec![Operand::IdRef(word), Operand::LiteralBit32(3)];
        let ty = if has_axes { self.declare(Op::TypeVector, None, vector) } else { word };
        if !self.builtins.contains_key(&builtin) {
            let variable = self.variable(StorageClass::Input, ty);
            self.builder.decorate(variable, Decoration::BuiltIn, [builtin.into()]);
            self.builtins.insert(builtin, variable);
        }
        let whole = self.typed(Op::Load, ty, ids(&[self.builtins[&builtin]]));
        let first = vec![Operand::IdRef(whole), Operand::LiteralBit32(0)];
        if has_axes { self.typed(Op::CompositeExtract, word, first) } else { whole }
    }

    /// A `u64` with the condition of each lane of the subgroup.
    pub fn ballot(&mut self, condition: Word) -> Word {
        self.require(Feature::SubgroupBallot);
        let word = self.number_type(Scalar::U32);
        let [pair, quad] =
            [2, 4].map(|n| self.declare(Op::TypeVector, None, vec![Operand::IdRef(word), Operand::LiteralBit32(n)]));
        let subgroup = self.word(Scope::Subgroup as u32);
        let all = self.typed(Op::GroupNonUniformBallot, quad, ids(&[subgroup, condition]));
        let low =
            self.typed(Op::VectorShuffle, pair, [ids(&[all, all]), [0, 1].map(Operand::LiteralBit32).into()].concat());
        self.value(Op::Bitcast, Scalar::U64, &[low])
    }

    fn push(&mut self, instruction: Instruction) {
        self.builder.insert_into_block(InsertPoint::End, instruction).expect("a block is open");
    }

    fn prepend(&mut self, block: usize, instruction: Instruction) {
        self.builder.module_mut().functions[0].blocks[block].instructions.insert(0, instruction);
    }

    /// Emits an instruction that has no result.
    pub fn effect(&mut self, op: Op, operands: Vec<Operand>) {
        self.push(Instruction::new(op, None, None, operands));
    }

    /// Emits an instruction whose result has any type.
    pub fn typed(&mut self, op: Op, result: Word, operands: Vec<Operand>) -> Word {
        let id = self.id();
        self.push(Instruction::new(op, Some(result), Some(id), operands));
        id
    }

    /// Emits an instruction whose operands are all ids, and whose result is a number.
    pub fn value(&mut self, op: Op, result: Scalar, operands: &[Word]) -> Word {
        let result = self.number_type(result);
        self.typed(op, result, ids(operands))
    }

    /// As [`Self::value`], from the extended instruction set.
    pub fn glsl(&mut self, op: GlslStd450Op, result: Scalar, operands: &[Word]) -> Word {
        let result = self.number_type(result);
        self.builder.ext_inst(result, None, self.glsl, op as Word, ids(operands)).expect("a block is open")
    }

    /// The block that instructions are going into.
    pub fn block(&self) -> Block {
        let position = self.builder.selected_block().expect("a block is open");
        let label = self.builder.module_ref().functions[0].blocks[position].label_id().expect("it has a label");
        Block { label, position }
    }

    /// Ends the open block with a branch to `target`, and goes on in the block `next`.
    pub fn branch(&mut self, target: Word, next: Word) {
        self.builder.branch(target).and_then(|()| self.builder.begin_block(Some(next))).expect("a block is open");
    }

    /// As [`Self::branch`], to the first target if `condition` holds and otherwise to the second.
    pub fn branch_on(&mut self, condition: Word, [then, otherwise]: [Word; 2], next: Word) {
        let ended = self.builder.branch_conditional(condition, then, otherwise, []);
        ended.and_then(|()| self.builder.begin_block(Some(next))).expect("a block is open");
    }

    /// Defines `id` on entry to `block`, from a value and the label of the block that it comes from, twice.
    pub fn phi(&mut self, block: Block, id: Word, scalar: Scalar, incoming: [[Word; 2]; 2]) {
        let ty = self.number_type(scalar);
        self.prepend(block.position, Instruction::new(Op::Phi, Some(ty), Some(id), ids(incoming.as_flattened())));
    }
}

fn capability(feature: Feature) -> Capability {
    match feature {
        Feature::Float64 => Capability::Float64,
        Feature::Int64Atomics => Capability::Int64Atomics,
        Feature::Float32AtomicAdd => Capability::AtomicFloat32AddEXT,
        Feature::Float64AtomicAdd => Capability::AtomicFloat64AddEXT,
        Feature::SubgroupShuffle => Capability::GroupNonUniformShuffle,
        Feature::SubgroupBallot => Capability::GroupNonUniformBallot,
        Feature::Float32Specials | Feature::Float64Specials => Capability::SignedZeroInfNanPreserve,
    }
}
