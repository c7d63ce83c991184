//! Writes a module as SPIR-V, for tests. It binds the block and the heap as storage buffers of descriptor set 0, under
//! the numbers that they have on Metal.

use naga::back::spv::{self, BindingInfo, Options, WriterFlags, ZeroInitializeWorkgroupMemoryMode};
use naga::{AddressSpace, StorageAccess};
use qdc_bundle::abi::{METAL_BLOCK_BUFFER, METAL_HEAP_BUFFERS};
use rspirv::dr::{self, Builder, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, GlslStd450Op as Glsl, MemorySemantics, Op, StorageClass};

use super::heap::View;
use super::memory::BLOCK_BINDING;
use super::{Written, validate};

pub fn write(mut module: naga::Module) -> Written<dr::Module> {
    for (_, block) in module.global_variables.iter_mut().filter(|(_, global)| global.binding == Some(BLOCK_BINDING)) {
        block.space = AddressSpace::Storage { access: StorageAccess::LOAD };
    }
    let at = |binding| BindingInfo { descriptor_set: 0, binding, binding_array_size: None, external_texture: false };
    let views = View::ALL.map(|view| (view.binding(), at(METAL_HEAP_BUFFERS[0])));
    let options = Options {
        lang_version: (1, 5),
        flags: WriterFlags::empty(),
        binding_map: views.into_iter().chain([(BLOCK_BINDING, at(METAL_BLOCK_BUFFER))]).collect(),
        zero_initialize_workgroup_memory: ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Options::default()
    };
    let words = spv::write_vec(&module, &validate(&module)?, &options, None)?;
    Ok(with_metal_rules(with_ordering_lane_barriers(without_private_strides(dr::load_words(words)?))))
}

/// naga gives every array a stride, which Vulkan allows only in buffers. Those are the arrays with no length.
fn without_private_strides(mut module: dr::Module) -> dr::Module {
    let sized = module.types_global_values.iter().filter(|ty| ty.class.opcode == Op::TypeArray);
    let sized: Vec<_> = sized.filter_map(|ty| ty.result_id).map(Operand::IdRef).collect();
    module.annotations.retain(|decoration| !sized.contains(&decoration.operands[0]));
    module
}

/// naga has a subgroup's barrier order "subgroup memory", which Vulkan lacks. In the Metal source it orders shared
/// memory and the heap.
fn with_ordering_lane_barriers(module: dr::Module) -> dr::Module {
    let semantics = |memory| (MemorySemantics::ACQUIRE_RELEASE | memory).bits();
    let literal = [Operand::LiteralBit32(semantics(MemorySemantics::SUBGROUP_MEMORY))];
    let constants = module.types_global_values.iter().filter(|constant| constant.operands == literal);
    let written: Vec<_> = constants.filter_map(|constant| constant.result_id).collect();
    let mut builder = Builder::new_from_module(module);
    let word = builder.type_int(32, 0);
    let meant =
        builder.constant_bit32(word, semantics(MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY));
    let mut module = builder.module();
    for operand in module.all_inst_iter_mut().flat_map(|inst| &mut inst.operands) {
        if matches!(operand, Operand::IdMemorySemantics(id) if written.contains(id)) {
            *operand = Operand::IdMemorySemantics(meant);
        }
    }
    module
}

/// States what holds in the Metal source without saying: that the views alias, that floats are neither regrouped nor
/// taken to be finite, and that `min` and `max` ignore NaN.
fn with_metal_rules(mut module: dr::Module) -> dr::Module {
    let mut decorations = Vec::new();
    for inst in module.all_inst_iter_mut() {
        let mut decorate = |decoration| decorations.extend(inst.result_id.map(|id| (id, decoration)));
        match (inst.class.opcode, inst.operands.as_mut_slice()) {
            (Op::Variable, [Operand::StorageClass(StorageClass::StorageBuffer)]) => decorate(Decoration::Aliased),
            (Op::FNegate | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv, _) => decorate(Decoration::NoContraction),
            (Op::ExtInst, [_, Operand::LiteralExtInstInteger(op), ..]) => match Glsl::from_u32(*op) {
                Some(Glsl::Fma) => decorate(Decoration::NoContraction),
                Some(Glsl::FMin) => *op = Glsl::NMin as u32,
                Some(Glsl::FMax) => *op = Glsl::NMax as u32,
                _ => {}
            },
            _ => {}
        }
    }
    let kernels: Vec<_> =
        module.entry_points.iter().map(|entry_point| entry_point.operands[1].unwrap_id_ref()).collect();
    let mut builder = Builder::new_from_module(module);
    decorations.into_iter().for_each(|(id, decoration)| builder.decorate(id, decoration, []));
    builder.capability(Capability::SignedZeroInfNanPreserve);
    kernels
        .into_iter()
        .for_each(|kernel| builder.execution_mode(kernel, ExecutionMode::SignedZeroInfNanPreserve, [32]));
    builder.module()
}
