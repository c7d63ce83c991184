//! `qdc._native`: the loader's modules, entries and arrays as Python objects. `python/qdc` is the public face.
//!
//! Invariant: this crate only converts. What a kernel accepts is decided by the loader, apart from what only Python has:
//! keywords, numbers of no fixed width, and arrays that are strided or byte-swapped.

mod array;
mod bundle;
mod device_array;
mod error;
mod gil;
mod kernel;
mod value;

/// The native part of `qdc`.
// Arrays are read in place, so the GIL has to keep other threads from reshaping them meanwhile.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        bundle::Bundle, bundle::devices, device_array::Array, device_array::Field, error::BundleError,
        error::DeviceError, error::KernelError, kernel::Kernel,
    };
}
