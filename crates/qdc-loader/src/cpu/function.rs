//! Calls into a payload.
//!
//! Invariant: a function is called by the convention of the system that it was compiled for. That is the host's own,
//! unless a test has asked for another system's code.

use std::ops::Range;
use std::{mem, ptr};

use qdc_bundle::System;
use qdc_bundle::abi::{CountFn, RunFn, Slot};

#[derive(Clone, Copy)]
pub(super) struct Function {
    address: usize,
    convention: Convention,
}

#[derive(Clone, Copy)]
enum Convention {
    /// For integers in registers, which is all that a task is given, only Windows on x86-64 differs from the others.
    Host,
    #[cfg(all(feature = "foreign-code", target_arch = "x86_64"))]
    Win64,
}

impl Function {
    pub(super) fn new(address: *const u8, system: System) -> Self {
        let convention = match system {
            #[cfg(all(feature = "foreign-code", target_arch = "x86_64"))]
            System::Windows => Convention::Win64,
            _ => Convention::Host,
        };
        Self { address: address.expose_provenance(), convention }
    }

    /// # Safety
    ///
    /// It must be a [`CountFn`] that is still mapped, and `args` what it expects.
    #[inline]
    pub(super) unsafe fn count(self, args: *const Slot) -> u64 {
        // SAFETY: by this function's contract.
        unsafe {
            match self.convention {
                Convention::Host => self.cast::<CountFn>()(args),
                #[cfg(all(feature = "foreign-code", target_arch = "x86_64"))]
                Convention::Win64 => self.cast::<unsafe extern "win64" fn(_) -> _>()(args),
            }
        }
    }

    /// # Safety
    ///
    /// It must be a [`RunFn`] that is still mapped, and the arguments what it expects.
    #[inline]
    pub(super) unsafe fn run(self, args: *const Slot, Range { start, end }: Range<u64>, is_alone: bool) {
        // SAFETY: by this function's contract.
        unsafe {
            match self.convention {
                Convention::Host => self.cast::<RunFn>()(args, start, end, is_alone.into()),
                #[cfg(all(feature = "foreign-code", target_arch = "x86_64"))]
                Convention::Win64 => {
                    self.cast::<unsafe extern "win64" fn(_, _, _, u64)>()(args, start, end, is_alone.into())
                }
            }
        }
    }

    /// # Safety
    ///
    /// `F` must be the type of a pointer to it.
    unsafe fn cast<F>(self) -> F {
        // SAFETY: by this function's contract.
        unsafe { mem::transmute_copy(&ptr::with_exposed_provenance::<u8>(self.address)) }
    }
}
