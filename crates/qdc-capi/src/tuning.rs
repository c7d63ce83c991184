//! Profiles, and the choices of `qd.perf_dispatch`. Their text goes to a printer, so C has nothing to free.

use std::ffi::{c_char, c_void};

use crate::boundary::{print, qdc_printer, required, text};
use crate::module::qdc_module;
use crate::status::{guard, qdc_status};

#[unsafe(no_mangle)]
extern "C" fn qdc_module_start_profile(module: Option<&qdc_module>) -> qdc_status {
    guard(|| required(module, "module").map(|module| module.module.start_profile()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_stop_profile(
    module: Option<&qdc_module>,
    table: qdc_printer,
    trace: qdc_printer,
    user: *mut c_void,
) -> qdc_status {
    guard(|| {
        let profile = required(module, "module")?.module.stop_profile();
        // SAFETY: by the header's contract.
        unsafe {
            table.into_iter().for_each(|table| print(table, user, &profile.to_string()));
            trace.into_iter().for_each(|trace| print(trace, user, &profile.chrome_trace()));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_choices(
    module: Option<&qdc_module>,
    printer: qdc_printer,
    user: *mut c_void,
) -> qdc_status {
    guard(|| {
        let (module, printer) = (required(module, "module")?, required(printer, "printer")?);
        // SAFETY: by the header's contract.
        unsafe { print(printer, user, &module.module.choices()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_restore_choices(module: Option<&qdc_module>, choices: *const c_char) -> qdc_status {
    // SAFETY: by the header's contract.
    guard(|| Ok(required(module, "module")?.module.restore_choices(unsafe { text(choices, "choices") }?)?))
}
