//! `qdc_module`: a loaded bundle.
//!
//! Invariant: it makes a handle for each entry and field as it loads, and never changes afterwards. So it can lend them
//! to any thread, and C has only the module to free.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr;

use qdc_loader::{Module, Options};

use crate::array::qdc_array;
use crate::boundary::{Out, c_str, c_string, free, give, items, required, text};
use crate::call::qdc_entry;
use crate::options::qdc_options;
use crate::status::{Result, guard, qdc_status};

pub(crate) struct qdc_module {
    pub(crate) module: Module,
    entries: Vec<qdc_entry>,
    fields: Vec<qdc_array>,
    arch: CString,
    device_name: CString,
}

/// Each has the loader look first, since that can say what there is instead.
impl qdc_module {
    pub(crate) fn entry(&self, name: &str) -> Result<&qdc_entry> {
        self.module.entry(name)?;
        Ok(self.entries.iter().find(|entry| entry.signature().name == name).expect("every entry has a handle"))
    }

    pub(crate) fn field(&self, name: &str) -> Result<&qdc_array> {
        self.module.field(name)?;
        let is_wanted = |handle: &&qdc_array| handle.field.as_ref().is_some_and(|field| field.name() == name);
        Ok(self.fields.iter().find(is_wanted).expect("every field has a handle"))
    }
}

fn load(
    out: Out<qdc_module>,
    options: Option<&qdc_options>,
    with: impl FnOnce(&Options) -> Result<Module>,
) -> qdc_status {
    give(out, "module", || {
        let module = with(&options.map(qdc_options::to_options).unwrap_or_default())?;
        Ok(Box::into_raw(Box::new(qdc_module {
            entries: module.entries().collect(),
            fields: module.fields().map(qdc_array::of_field).collect(),
            arch: c_string(&module.arch().to_string()),
            device_name: c_string(module.device_name()),
            module,
        })))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_load(
    module: Out<qdc_module>,
    path: *const c_char,
    options: Option<&qdc_options>,
) -> qdc_status {
    // SAFETY: by the header's contract.
    load(module, options, |options| unsafe { Ok(Module::load_with(as_path(c_str(path, "path")?)?, options)?) })
}

/// On Unix a path is any bytes.
fn as_path(path: &CStr) -> Result<&Path> {
    #[cfg(unix)]
    let path: Result<&std::ffi::OsStr> = Ok(std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes()));
    #[cfg(not(unix))]
    let path = path.to_str().map_err(|_| qdc_status::Misuse.because("`path` is not UTF-8"));
    path.map(Path::new)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_load_memory(
    module: Out<qdc_module>,
    bytes: *const c_void,
    size: usize,
    options: Option<&qdc_options>,
) -> qdc_status {
    // SAFETY: by the header's contract.
    load(module, options, |options| unsafe {
        Ok(Module::from_bytes_with(items(bytes.cast(), size, "bytes")?, options)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn qdc_module_free(module: Option<Box<qdc_module>>) {
    free(module);
}

#[unsafe(no_mangle)]
extern "C" fn qdc_module_sync(module: Option<&qdc_module>) -> qdc_status {
    guard(|| Ok(required(module, "module")?.module.sync()?))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_module_clear_gradients(module: Option<&qdc_module>) -> qdc_status {
    guard(|| Ok(required(module, "module")?.module.clear_gradients()?))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_module_arch(module: Option<&qdc_module>) -> *const c_char {
    module.map_or(ptr::null(), |module| module.arch.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn qdc_module_device_name(module: Option<&qdc_module>) -> *const c_char {
    module.map_or(ptr::null(), |module| module.device_name.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_extent(
    module: Option<&qdc_module>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<usize>>,
) -> qdc_status {
    guard(|| {
        // SAFETY: by the header's contract.
        let (module, name) = (required(module, "module")?, unsafe { text(name, "name") }?);
        required(value, "value")?.write(module.module.extent(name)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_entry(
    module: Option<&qdc_module>,
    name: *const c_char,
    entry: Out<qdc_entry>,
) -> qdc_status {
    // SAFETY: by the header's contract.
    give(entry, "entry", || Ok(required(module, "module")?.entry(unsafe { text(name, "name") }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_module_field(
    module: Option<&qdc_module>,
    name: *const c_char,
    field: Out<qdc_array>,
) -> qdc_status {
    // SAFETY: by the header's contract.
    give(field, "field", || Ok(required(module, "module")?.field(unsafe { text(name, "name") }?)?))
}
