//! `qdc_options`: the loader's [`Options`], set one at a time.

use std::ffi::{c_char, c_int, c_void};
use std::{mem, ptr};

use qdc_loader::{Arch, Options, VectorLevel};

use crate::boundary::{Out, free, give, print, qdc_printer, required, text};
use crate::status::{Result, guard, qdc_status};

type qdc_work = unsafe extern "C" fn(context: *const c_void, part: usize);
type qdc_pool = Option<unsafe extern "C" fn(user: *mut c_void, count: usize, work: qdc_work, context: *const c_void)>;

#[derive(Default)]
pub(crate) struct qdc_options {
    /// Apart from the others, because "auto" takes it back.
    arch: Option<Arch>,
    others: Options,
}

impl qdc_options {
    pub(crate) fn to_options(&self) -> Options {
        self.arch.into_iter().fold(self.others.clone(), Options::arch)
    }
}

/// Makes a change that may be refused, and then leaves the options as they were.
fn set<T>(options: Option<&mut qdc_options>, value: Result<T>, with: impl FnOnce(Options, T) -> Options) -> qdc_status {
    guard(|| {
        let (options, value) = (required(options, "options")?, value?);
        options.others = with(mem::take(&mut options.others), value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn qdc_options_new(options: Out<qdc_options>) -> qdc_status {
    give(options, "options", || Ok(Box::into_raw(Box::default())))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_options_free(options: Option<Box<qdc_options>>) {
    free(options);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_arch(options: Option<&mut qdc_options>, arch: *const c_char) -> qdc_status {
    guard(|| {
        // SAFETY: by the header's contract.
        let (options, arch) = (required(options, "options")?, unsafe { text(arch, "arch") }?);
        options.arch = (arch != "auto").then(|| arch.parse()).transpose()?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn qdc_options_set_device(options: Option<&mut qdc_options>, index: usize) -> qdc_status {
    set(options, Ok(index), Options::device)
}

#[unsafe(no_mangle)]
extern "C" fn qdc_options_set_threads(options: Option<&mut qdc_options>, threads: usize) -> qdc_status {
    set(options, Ok(threads), Options::threads)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_cpu_level(options: Option<&mut qdc_options>, level: *const c_char) -> qdc_status {
    // SAFETY: by the header's contract.
    set(options, unsafe { text(level, "level") }.and_then(cpu_level), Options::cpu_level)
}

fn cpu_level(name: &str) -> Result<VectorLevel> {
    VectorLevel::from_name(name).ok_or_else(|| {
        let known: Vec<_> = VectorLevel::ALL.iter().map(|level| format!("`{level}`")).collect();
        qdc_status::Option.because(format!("there is no CPU level `{name}`; there are {}", known.join(", ")))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_extent(
    options: Option<&mut qdc_options>,
    name: *const c_char,
    value: usize,
) -> qdc_status {
    // SAFETY: by the header's contract.
    set(options, unsafe { text(name, "name") }, |options, name| options.extent(name, value))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_stream(options: Option<&mut qdc_options>, stream: *mut c_void) -> qdc_status {
    // SAFETY: by the header's contract.
    set(options, Ok(stream), |options, stream| unsafe { options.stream(stream) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_context(options: Option<&mut qdc_options>, context: *mut c_void) -> qdc_status {
    let context = required(ptr::NonNull::new(context), "context");
    // SAFETY: by the header's contract.
    set(options, context, |options, context| unsafe { options.context(context.as_ptr()) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_printer(
    options: Option<&mut qdc_options>,
    printer: qdc_printer,
    user: *mut c_void,
) -> qdc_status {
    // As an address, so that it can go to whichever thread calls.
    let user = user.expose_provenance();
    set(options, required(printer, "printer"), |options, printer| {
        // SAFETY: by the header's contract.
        options.printer(move |text| unsafe { print(printer, ptr::with_exposed_provenance_mut(user), text) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_options_set_pool(
    options: Option<&mut qdc_options>,
    pool: qdc_pool,
    user: *mut c_void,
) -> qdc_status {
    unsafe extern "C" fn do_part(work: *const c_void, part: usize) {
        // SAFETY: by the header's contract, it is the context that is given below, and the pool has not returned.
        unsafe { (*work.cast::<&(dyn Fn(usize) + Sync)>())(part) }
    }
    let user = user.expose_provenance();
    set(options, required(pool, "pool"), |options, pool| {
        // SAFETY: by the header's contract.
        options.pool(move |count, work| unsafe {
            pool(ptr::with_exposed_provenance_mut(user), count, do_part, (&raw const work).cast());
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn qdc_options_set_graphs(options: Option<&mut qdc_options>, are_used: c_int) -> qdc_status {
    set(options, Ok(are_used != 0), Options::graphs)
}
