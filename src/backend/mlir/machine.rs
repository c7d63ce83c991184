//! Optimises an LLVM module and generates code from it.

use std::cell::RefCell;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::support::error_handling::install_fatal_error_handler;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};
use inkwell::values::{FunctionValue, InstructionOpcode};
use object::{Object, ObjectSymbol};
use qdc_bundle::VectorLevel;
use qdc_bundle::abi::BLOCK_THREADS;

use super::{Export, Output, Platform, complaints, long_blocks};

/// Our own passes have inlined, vectorised and removed redundancy. These only tidy up after the lowering, and none
/// of them can introduce a call, as `loop-idiom` and `memcpyopt` would.
const CPU_PIPELINE: &str = "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(licm,loop-rotate,indvars),instcombine<no-verify-fixpoint>,simplifycfg)";
/// It includes each GPU's own passes, which infer address spaces and keep locals in registers.
const GPU_PIPELINE: &str = "default<O2>";

const PTX_KERNEL: u32 = 71;
const AMDGPU_KERNEL: u32 = 91;

pub struct Machine {
    platform: Platform,
    llvm: TargetMachine,
}

impl Machine {
    /// Making one takes as long as compiling a small task. It is never freed, as [`Mlir`](super::Mlir) is not.
    pub fn for_this_thread(platform: Platform) -> Result<&'static Self, String> {
        thread_local!(static MACHINES: RefCell<BTreeMap<Platform, &'static Machine>> = RefCell::default());
        MACHINES.with_borrow_mut(|machines| match machines.entry(platform) {
            Entry::Occupied(made) => Ok(*made.get()),
            Entry::Vacant(place) => Ok(*place.insert(Box::leak(Box::new(Self::new(platform)?)))),
        })
    }

    fn new(platform: Platform) -> Result<Self, String> {
        static INITIALIZE: Once = Once::new();
        INITIALIZE.call_once(|| {
            let config = InitializationConfig::default();
            Target::initialize_x86(&config);
            Target::initialize_aarch64(&config);
            Target::initialize_nvptx(&config);
            Target::initialize_amd_gpu(&config);
            // SAFETY: it runs once, so no handler is installed yet.
            unsafe { install_fatal_error_handler(complaints::report_fatal) };
        });
        let (cpu, features) = match platform {
            Platform::Cpu(cpu) => (cpu.processor().into(), cpu.features().into()),
            Platform::Nvidia(processor) => (format!("sm_{}", processor.sm), format!("+ptx{}", processor.ptx)),
            Platform::Amd(processor) => (processor.name.into(), format!("+wavefrontsize{}", processor.wave())),
        };
        let triple = TargetTriple::create(platform.triple());
        let target = Target::from_triple(&triple).map_err(|error| error.to_string())?;
        let llvm = target.create_target_machine(
            &triple,
            &cpu,
            &features,
            OptimizationLevel::Default,
            RelocMode::PIC,
            CodeModel::Default,
        );
        Ok(Self { platform, llvm: llvm.ok_or_else(|| format!("LLVM has no machine for {cpu}"))? })
    }

    pub fn compile(&self, module: &Module, exports: &[Export], output: Output) -> Result<Vec<u8>, String> {
        complaints::heeding(module.get_context(), || self.optimize_and_generate(module, exports, output))
    }

    fn optimize_and_generate(&self, module: &Module, exports: &[Export], output: Output) -> Result<Vec<u8>, String> {
        module.set_triple(&self.llvm.get_triple());
        module.set_data_layout(&self.llvm.get_target_data().get_data_layout());
        if let Platform::Cpu(cpu) = self.platform {
            module.set_inline_assembly(cpu.stack_probe().1);
        }
        if let Platform::Amd(processor) = self.platform {
            let version =
                module.get_context().i32_type().const_int((100 * processor.code_object_version()).into(), false);
            module.add_basic_value_flag("amdhsa_code_object_version", FlagBehavior::Error, version);
        }
        for Export { symbol, function, .. } in exports {
            let threads = function.grid_block().map_or(BLOCK_THREADS, |block| block.threads.into());
            let lowered = module.get_function(symbol).expect("each export is defined");
            self.annotate(module, lowered, threads);
            // Code must stay between the stops where it was put.
            if function.body.has_stops() {
                ["noinline", "optnone"].into_iter().for_each(|name| flag(module, lowered, name));
            }
        }
        let pipeline = if self.platform.is_gpu() { GPU_PIPELINE } else { CPU_PIPELINE };
        module.run_passes(pipeline, &self.llvm, PassBuilderOptions::create()).map_err(|error| error.to_string())?;
        if let Platform::Cpu(cpu) = self.platform {
            long_blocks::split(module);
            module.get_functions().for_each(|function| cpu.keep_prologue_first(function));
        }

        match (output, self.platform) {
            (Output::Mlir | Output::Llvm, _) => Ok(module.to_string().into_bytes()),
            (Output::Assembly, _) | (Output::Payload, Platform::Nvidia(_)) => self.generate(module, FileType::Assembly),
            (Output::Payload, _) => self.generate(module, FileType::Object).and_then(freestanding),
        }
    }

    /// On a GPU, `threads` are the most in a block.
    fn annotate(&self, module: &Module, function: FunctionValue, threads: u32) {
        let context = module.get_context();
        flag(module, function, "nounwind");
        let set = |name, value: &str| {
            function.add_attribute(AttributeLoc::Function, context.create_string_attribute(name, value))
        };
        set("no-builtins", "");
        match self.platform {
            Platform::Cpu(cpu) => {
                set("probe-stack", cpu.stack_probe().0);
                // Without one, LLVM leaves a spilled vector aligned to only 16 bytes, and so across cache lines.
                if matches!(cpu.level, VectorLevel::Avx2 | VectorLevel::Avx512) {
                    set("frame-pointer", "all");
                }
            }
            Platform::Nvidia(_) => {
                function.set_call_conventions(PTX_KERNEL);
                set("nvvm.maxntid", &threads.to_string());
            }
            Platform::Amd(_) => {
                function.set_call_conventions(AMDGPU_KERNEL);
                set("amdgpu-flat-work-group-size", &format!("1,{threads}"));
                set("uniform-work-group-size", "true");
                // Arrays are in the GPU's own memory. Unless LLVM is told so, it makes every float atomic a loop.
                let insts = function.get_basic_block_iter().flat_map(|block| block.get_instructions());
                for atomic in insts.filter(|inst| inst.get_opcode() == InstructionOpcode::AtomicRMW) {
                    for promise in
                        ["amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory", "amdgpu.ignore.denormal.mode"]
                    {
                        atomic
                            .set_metadata(context.metadata_node(&[]), context.get_kind_id(promise))
                            .expect("it is a node");
                    }
                }
            }
        }
    }

    fn generate(&self, module: &Module, kind: FileType) -> Result<Vec<u8>, String> {
        let buffer = self.llvm.write_to_memory_buffer(module, kind).map_err(|error| error.to_string())?;
        Ok(buffer.as_slice().to_vec())
    }
}

fn flag(module: &Module, function: FunctionValue, name: &str) {
    let attribute = module.get_context().create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0);
    function.add_attribute(AttributeLoc::Function, attribute);
}

/// Fails now, not on the user's machine, if LLVM has turned some op into a call to its run-time library.
fn freestanding(bytes: Vec<u8>) -> Result<Vec<u8>, String> {
    let file = object::File::parse(&*bytes).map_err(|error| error.to_string())?;
    match file.symbols().find(ObjectSymbol::is_undefined) {
        Some(import) => Err(format!("the generated code imports `{}`", import.name().unwrap_or_default())),
        None => Ok(bytes),
    }
}
