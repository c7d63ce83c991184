//! The loader as a C library. `include/qdc.h` is the reference for every function here, and its safety contract.
//!
//! Invariant: no panic leaves a function, and no pointer or constant is used before `boundary` has checked it.
//!
//! Types have their C names, so that each signature reads as it does in the header.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod array;
mod bind;
mod boundary;
mod call;
mod module;
mod options;
mod status;
mod tape;
mod tuning;

use std::ffi::c_char;

#[unsafe(no_mangle)]
extern "C" fn qdc_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
