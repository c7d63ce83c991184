//! Compares a bundle with what a generated header expects of it.
//!
//! A call checks types, but not names. Without this, a stale header would silently swap two parameters of one type.

use std::ffi::c_char;

use crate::array::qdc_array;
use crate::boundary::{Out, element, give, items_mut, qdc_dtype, required, text};
use crate::call::qdc_entry;
use crate::module::qdc_module;
use crate::status::{Fault, qdc_status};

fn mismatch(problem: String) -> Fault {
    qdc_status::Mismatch.because(format!("the header was generated for another bundle: {problem}"))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_bind_entry(
    module: Option<&qdc_module>,
    name: *const c_char,
    fingerprint: u32,
    entry: Out<qdc_entry>,
) -> qdc_status {
    give(entry, "entry", || {
        // SAFETY: by the header's contract.
        let (module, name) = (required(module, "module")?, unsafe { text(name, "name") }?);
        let entry = module.entry(name).map_err(|fault| mismatch(fault.message))?;
        if entry.signature().fingerprint() != fingerprint {
            return Err(mismatch(format!("`{name}` has other parameters or results")));
        }
        Ok(entry)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_bind_field(
    module: Option<&qdc_module>,
    name: *const c_char,
    dtype: qdc_dtype,
    rank: usize,
    shape: *mut usize,
    element_rank: usize,
    field: Out<qdc_array>,
) -> qdc_status {
    give(field, "field", || {
        // SAFETY: by the header's contract.
        let (name, shape) = unsafe { (text(name, "name")?, items_mut(shape, rank, "shape")?) };
        let (element, rank) = element(dtype, shape, element_rank)?;
        let field = required(module, "module")?.field(name).map_err(|fault| mismatch(fault.message))?;
        let (held, extents) = (field.array.element(), field.array.shape());
        if (held, extents.len()) != (&element, rank) {
            let problem =
                format!("field `{name}` holds {held} with rank {}, not {element} with rank {rank}", extents.len());
            return Err(mismatch(problem));
        }
        shape[..rank].copy_from_slice(extents);
        Ok(field)
    })
}
