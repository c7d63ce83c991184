//! Turns what C passes into Rust's types, and back.
//!
//! Invariant: whatever can be seen to be wrong is an error that names the parameter. A pointer that is not null is
//! trusted to be what the header says.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use qdc_loader::{Element, Scalar};

use crate::status::{Fault, Result, guard, qdc_status};

pub(crate) type qdc_dtype = i32;

/// In the order of their constants, which count from 1.
const DTYPES: [Scalar; 12] = {
    use Scalar::*;
    [U1, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64]
};

#[inline]
pub(crate) fn scalar(dtype: qdc_dtype) -> Result<Scalar> {
    let scalar = DTYPES.get((dtype as usize).wrapping_sub(1)).copied();
    scalar.ok_or_else(|| qdc_status::Misuse.because(format!("{dtype} is not a qdc_dtype")))
}

/// The element whose extents are the last `element_rank` of `shape`, and how many come before them.
pub(crate) fn element(dtype: qdc_dtype, shape: &[usize], element_rank: usize) -> Result<(Element, usize)> {
    let Some(rank) = shape.len().checked_sub(element_rank) else {
        return Err(
            qdc_status::Misuse.because(format!("`element_rank` is {element_rank}, but `rank` only {}", shape.len()))
        );
    };
    let axes = shape[rank..].iter().map(|&extent| u32::try_from(extent).unwrap_or(u32::MAX));
    Ok((Element { scalar: scalar(dtype)?, shape: axes.collect() }, rank))
}

pub(crate) fn dtype(scalar: Scalar) -> qdc_dtype {
    DTYPES.iter().position(|&known| known == scalar).map_or(0, |position| position as qdc_dtype + 1)
}

#[cold]
pub(crate) fn null(name: &str) -> Fault {
    qdc_status::Misuse.because(format!("`{name}` is NULL"))
}

#[inline]
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

/// Checks that `count` items could be at `start`.
#[inline]
fn span<T>(start: *const T, count: usize, name: &str) -> Result {
    if start.is_null() {
        Err(null(name))
    } else if !start.is_aligned() || count > isize::MAX as usize / size_of::<T>() {
        Err(qdc_status::Misuse.because(format!("`{name}` cannot point to {count} items")))
    } else {
        Ok(())
    }
}

/// # Safety
///
/// Unless `start` is null, `count` items must be readable there for `'a`.
#[inline]
pub(crate) unsafe fn items<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: by `span` and this function's contract.
    span(start, count, name).map(|()| unsafe { slice::from_raw_parts(start, count) })
}

/// # Safety
///
/// Unless `start` is null, `count` items must be writable there for `'a`, and not otherwise in use.
pub(crate) unsafe fn items_mut<'a, T>(start: *mut T, count: usize, name: &str) -> Result<&'a mut [T]> {
    if count == 0 {
        return Ok(&mut []);
    }
    // SAFETY: by `span` and this function's contract.
    span(start, count, name).map(|()| unsafe { slice::from_raw_parts_mut(start, count) })
}

/// # Safety
///
/// Unless `start` is null, it must be a C string that lasts for `'a`.
pub(crate) unsafe fn c_str<'a>(start: *const c_char, name: &str) -> Result<&'a CStr> {
    // SAFETY: by this function's contract.
    if start.is_null() { Err(null(name)) } else { Ok(unsafe { CStr::from_ptr(start) }) }
}

/// # Safety
///
/// As for [`c_str`].
pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the contract is the same.
    unsafe { c_str(start, name) }?.to_str().map_err(|_| qdc_status::Misuse.because(format!("`{name}` is not UTF-8")))
}

/// C would take a NUL for the end, so it is spelt out.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

type Printer = unsafe extern "C" fn(user: *mut c_void, text: *const c_char, length: usize);
pub(crate) type qdc_printer = Option<Printer>;

/// # Safety
///
/// `printer` must be as the header says, and take `user`.
pub(crate) unsafe fn print(printer: Printer, user: *mut c_void, text: &str) {
    let terminated = format!("{text}\0");
    // SAFETY: by this function's contract.
    unsafe { printer(user, terminated.as_ptr().cast(), text.len()) }
}

/// Where a function is to put the handle that it gives.
pub(crate) type Out<'a, T> = Option<&'a mut MaybeUninit<*const T>>;

/// Runs the body of an exported function that gives a pointer, which is null if it fails.
pub(crate) fn give<T>(out: Out<T>, name: &str, body: impl FnOnce() -> Result<*const T>) -> qdc_status {
    guard(|| {
        let out = required(out, name)?.write(ptr::null());
        body().map(|pointer| *out = pointer)
    })
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}
