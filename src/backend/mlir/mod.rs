//! The back end for CPUs, PTX and AMD GPUs: melior builds and lowers MLIR, and inkwell takes the LLVM module from
//! there to code.
//!
//! Invariant: the code is freestanding. It imports nothing, not even a vendor's device library.

mod address;
mod arithmetic;
mod atomic;
mod complaints;
mod compress;
mod context;
mod cpu;
mod dwarf;
mod emit;
mod function;
mod gather;
mod gpu;
mod long_blocks;
mod machine;
mod memory;
mod platform;
mod stops;
mod subscripts;
mod transpose;

use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Location};

use self::context::Mlir;
pub use self::cpu::Cpu;
use self::function::Lowering;
use self::machine::Machine;
pub use self::platform::{AMD_PROCESSORS, AmdProcessor, NVIDIA_PROCESSORS, NvidiaProcessor, Platform};
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Module};

/// A function of the launch ABI.
pub struct Export<'a> {
    pub symbol: String,
    /// Has the fields that the function uses.
    pub module: &'a Module,
    /// Its leading parameters are those of its task. Any others are passed as they are.
    pub function: &'a Function,
    /// Before it was mapped to the platform. It decides the layout of the argument block.
    pub task: &'a Function,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Mlir,
    Llvm,
    Assembly,
    /// A relocatable object, or PTX.
    Payload,
}

/// Compiles functions that have been mapped to `platform`.
pub fn compile(exports: &[Export], platform: Platform, output: Output) -> Result<Vec<u8>, Box<Diagnostic>> {
    let mlir = Mlir::for_this_thread();
    let mut module = melior::ir::Module::new(Location::unknown(mlir.context));
    for operation in exports.iter().flat_map(|export| Lowering::function(mlir.context, export, platform)) {
        module.body().append_operation(operation);
    }
    if !module.as_operation().verify() {
        return Err(mlir.refusal("the back end made invalid MLIR"));
    }
    if output == Output::Mlir {
        return Ok(module.as_operation().to_string().into_bytes());
    }
    mlir.to_llvm_dialect.run(&mut module).map_err(|_| mlir.refusal("MLIR could not lower the module"))?;

    let llvm_context = inkwell::context::Context::create();
    // SAFETY: both handles are live.
    let raw =
        unsafe { mlir_sys::mlirTranslateModuleToLLVMIR(module.as_operation().to_raw(), llvm_context.raw().cast()) };
    if raw.is_null() {
        return Err(mlir.refusal("MLIR could not translate the module"));
    }
    // SAFETY: the module is new, so nothing else owns it, and it is dropped before its context.
    let llvm = unsafe { inkwell::module::Module::new(raw.cast()) };
    Machine::for_this_thread(platform)
        .and_then(|machine| machine.compile(&llvm, exports, output))
        .map_err(|why| Diagnostic::internal(why).into())
}
