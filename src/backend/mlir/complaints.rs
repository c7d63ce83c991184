//! Turns LLVM's errors into ours. Left alone, it would print them in its own form and end the process.

use std::ffi::{CStr, c_char, c_void};
use std::{panic, ptr};

use inkwell::context::ContextRef;
use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMDisposeMessage, LLVMGetDiagInfoDescription, LLVMGetDiagInfoSeverity,
};
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;

/// Runs `job`, which fails if LLVM reports an error in `context` meanwhile.
pub fn heeding<T>(context: ContextRef, job: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    extern "C" fn record(info: LLVMDiagnosticInfoRef, errors: *mut c_void) {
        // SAFETY: LLVM lends us `info` and gives us its description. `errors` is the vector below.
        unsafe {
            if LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
                let description = LLVMGetDiagInfoDescription(info);
                (*errors.cast::<Vec<String>>()).push(CStr::from_ptr(description).to_string_lossy().into());
                LLVMDisposeMessage(description);
            }
        }
    }

    let mut errors = Vec::<String>::new();
    // SAFETY: the handler is removed before `errors` is read or dropped.
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(record), (&raw mut errors).cast()) };
    let outcome = job();
    // SAFETY: the context is live.
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), None, ptr::null_mut()) };
    errors.first().map_or(outcome, |error| Err(format!("LLVM failed: {error}")))
}

/// Shows an error that LLVM cannot go on from as a panic is shown. LLVM then ends the process.
pub extern "C" fn report_fatal(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    let _ = panic::catch_unwind(|| panic!("LLVM failed: {reason}"));
}

#[cfg(test)]
mod tests {
    use crate::backend::mlir::machine::Machine;
    use crate::backend::mlir::{AMD_PROCESSORS, Output, Platform};

    #[test]
    fn an_error_in_llvm_is_returned() {
        let context = inkwell::context::Context::create();
        let module = context.create_module("broken");
        module.set_inline_assembly("no_such_instruction");
        let machine = Machine::for_this_thread(Platform::Amd(AMD_PROCESSORS[0])).unwrap();
        assert!(machine.compile(&module, &[], Output::Payload).unwrap_err().contains("invalid instruction"));
    }
}
