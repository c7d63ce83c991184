//! The back end for CPUs, PTX and AMD GPUs: melior builds and lowers MLIR, and inkwell takes the LLVM module from
//! there to code.
//!
//! Invariant: the code is freestanding. It imports nothing, not even a vendor's device library.

mod address;
mod arithmetic;
mod atomic;
mod complaints;
mod cpu;
mod emit;
mod function;
mod gpu;
mod machine;
mod memory;
mod platform;
mod transpose;

use std::cell::RefCell;
use std::rc::Rc;

use melior::dialect::DialectRegistry;
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Location};
use melior::pass::{PassManager, conversion};
use melior::{Context, utility};

pub use self::cpu::Cpu;
use self::function::Lowering;
use self::machine::Machine;
pub use self::platform::{AMD_PROCESSORS, AmdProcessor, NVIDIA_PROCESSORS, NvidiaProcessor, Platform};
use crate::analysis::Input;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Module};

/// A function of the launch ABI.
pub struct Export<'a> {
    pub symbol: String,
    /// Its leading parameters are those of its task. Any others are passed as they are.
    pub function: &'a Function,
    pub task: &'a Function,
    /// The layout of the argument block.
    pub inputs: &'a [Input],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Mlir,
    Llvm,
    Assembly,
    /// A relocatable object, or PTX.
    Payload,
}

/// Compiles functions that have been mapped to `platform`, and use the fields of `module`.
pub fn compile(
    module: &Module,
    exports: &[Export],
    platform: Platform,
    output: Output,
) -> Result<Vec<u8>, Box<Diagnostic>> {
    let context = context(platform);
    let complaints = Rc::new(RefCell::new(Vec::new()));
    let sink = Rc::clone(&complaints);
    context.attach_diagnostic_handler(move |diagnostic| {
        sink.borrow_mut().push(diagnostic.to_string());
        true
    });
    let refusal = |what: &str| Box::new(Diagnostic::internal(format!("{what}: {}", complaints.borrow().join("; "))));

    let mut mlir = melior::ir::Module::new(Location::unknown(&context));
    for operation in exports.iter().flat_map(|export| Lowering::function(&context, module, export, platform)) {
        mlir.body().append_operation(operation);
    }
    if !mlir.as_operation().verify() {
        return Err(refusal("the back end made invalid MLIR"));
    }
    if output == Output::Mlir {
        return Ok(mlir.as_operation().to_string().into_bytes());
    }
    lower_to_llvm_dialect(&context).run(&mut mlir).map_err(|_| refusal("MLIR could not lower the module"))?;

    let llvm_context = inkwell::context::Context::create();
    // SAFETY: both handles are live.
    let raw = unsafe { mlir_sys::mlirTranslateModuleToLLVMIR(mlir.as_operation().to_raw(), llvm_context.raw().cast()) };
    if raw.is_null() {
        return Err(refusal("MLIR could not translate the module"));
    }
    // SAFETY: the module is new, so nothing else owns it, and it is dropped before its context.
    let llvm = unsafe { inkwell::module::Module::new(raw.cast()) };
    Machine::new(platform)
        .and_then(|machine| machine.compile(&llvm, output))
        .map_err(|why| Diagnostic::internal(why).into())
}

fn context(platform: Platform) -> Context {
    let registry = DialectRegistry::new();
    utility::register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    utility::register_all_llvm_translations(&context);
    let own = match platform {
        Platform::Cpu(_) => "vector",
        Platform::Nvidia(_) => "nvvm",
        Platform::Amd(_) => "rocdl",
    };
    for dialect in ["arith", "func", "llvm", "math", "scf", own] {
        context.get_or_load_dialect(dialect);
    }
    context
}

fn lower_to_llvm_dialect(context: &Context) -> PassManager<'_> {
    let passes = PassManager::new(context);
    passes.enable_verifier(false);
    passes.add_pass(conversion::create_scf_to_control_flow());
    passes.add_pass(conversion::create_to_llvm());
    passes.add_pass(conversion::create_reconcile_unrealized_casts());
    passes
}
