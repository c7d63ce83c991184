//! MLIR, set up once for each thread, as that takes longer than compiling a small task.
//!
//! Invariant: nothing that one module leaves here changes the code for the next.

use std::cell::RefCell;

use melior::dialect::DialectRegistry;
use melior::pass::{PassManager, conversion};
use melior::{Context, utility};

use crate::diagnostic::Diagnostic;

pub struct Mlir {
    pub context: &'static Context,
    pub to_llvm_dialect: PassManager<'static>,
    complaints: &'static RefCell<Vec<String>>,
}

impl Mlir {
    /// It is never freed, since a thread may end after LLVM's own globals have.
    pub fn for_this_thread() -> &'static Self {
        thread_local!(static MLIR: &'static Mlir = Box::leak(Box::new(Mlir::new())));
        MLIR.with(|&mlir| mlir)
    }

    fn new() -> Self {
        let registry = DialectRegistry::new();
        utility::register_all_dialects(&registry);
        let context: &Context = Box::leak(Box::new(Context::new_with_registry(&registry, false)));
        utility::register_all_llvm_translations(context);
        let complaints: &RefCell<Vec<String>> = Box::leak(Box::default());
        context.attach_diagnostic_handler(move |diagnostic| {
            complaints.borrow_mut().push(diagnostic.to_string());
            true
        });

        let to_llvm_dialect = PassManager::new(context);
        to_llvm_dialect.enable_verifier(false);
        to_llvm_dialect.add_pass(conversion::create_scf_to_control_flow());
        to_llvm_dialect.add_pass(conversion::create_to_llvm());
        to_llvm_dialect.add_pass(conversion::create_reconcile_unrealized_casts());
        // The passes gather their patterns from the dialects that are loaded, so every platform's are from the start.
        for dialect in ["arith", "func", "llvm", "math", "nvvm", "rocdl", "scf", "vector"] {
            context.get_or_load_dialect(dialect);
        }
        Self { context, to_llvm_dialect, complaints }
    }

    /// `what` went wrong, for the reasons that MLIR has given since the last time.
    pub fn refusal(&self, what: &str) -> Box<Diagnostic> {
        Diagnostic::internal(format!("{what}: {}", self.complaints.take().join("; "))).into()
    }
}
