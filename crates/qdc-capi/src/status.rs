//! How a failure reaches C: a code that is returned, and a message that the thread keeps.
//!
//! Invariant: a code never changes its number or its meaning.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use qdc_loader::Error;

use crate::boundary::c_string;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(i32)]
pub(crate) enum qdc_status {
    Ok = 0,
    Misuse = 1,
    Read = 2,
    Bundle = 3,
    Option = 4,
    Unsupported = 5,
    Device = 6,
    OutOfMemory = 7,
    NotFound = 8,
    Mismatch = 9,
    Argument = 10,
    Access = 11,
    Failed = 12,
    Internal = 13,
    Gradient = 14,
}

pub(crate) struct Fault {
    pub(crate) status: qdc_status,
    pub(crate) message: String,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Fault>;

impl qdc_status {
    #[cold]
    pub(crate) fn because(self, message: impl Into<String>) -> Fault {
        Fault { status: self, message: message.into() }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Read { .. } => qdc_status::Read,
            Error::Bundle(_) | Error::InvalidPayload(_) => qdc_status::Bundle,
            Error::InvalidOption(_) => qdc_status::Option,
            Error::Unsupported(_) => qdc_status::Unsupported,
            Error::Device(_) => qdc_status::Device,
            Error::OutOfMemory(_) => qdc_status::OutOfMemory,
            Error::NotFound(_) => qdc_status::NotFound,
            Error::ArgumentCount(_) | Error::Argument { .. } => qdc_status::Argument,
            Error::Access(_) => qdc_status::Access,
            Error::Failed { .. } => qdc_status::Failed,
            Error::Gradient(_) => qdc_status::Gradient,
            _ => qdc_status::Internal,
        };
        status.because(error.to_string())
    }
}

thread_local! {
    static MESSAGE: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Result) -> qdc_status {
    match panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(bug(&*payload))) {
        Ok(()) => qdc_status::Ok,
        Err(Fault { status, message }) => {
            // The slot is gone if the thread is exiting, as it is in the destructor of a C++ global.
            let _ = MESSAGE.try_with(|slot| slot.replace(Some(c_string(&message))));
            status
        }
    }
}

fn bug(payload: &(dyn Any + Send)) -> Fault {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
    qdc_status::Internal.because(format!("this is a bug in qdc: {}", text.unwrap_or("it panicked")))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_error_message() -> *const c_char {
    let message = MESSAGE.try_with(|slot| slot.borrow().as_deref().unwrap_or(c"").as_ptr());
    message.unwrap_or(c"the message is lost, because the thread is exiting".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        let axis = 3;
        assert_eq!(guard(|| panic!("no axis {axis}")), qdc_status::Internal);
        assert_eq!(MESSAGE.take().as_deref(), Some(c"this is a bug in qdc: no axis 3"));
    }
}
