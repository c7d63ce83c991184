//! `qdc._native`: the loader's modules, entries and arrays as Python objects. `python/qdc` is the public face.
//!
//! Invariant: this crate only converts. What a kernel accepts is decided by the loader, apart from what only Python has:
//! keywords, numbers of no fixed width, and arrays that are strided, byte-swapped or another library's.

mod arguments;
mod array;
mod bundle;
mod device;
mod differentiable;
mod dlpack;
mod error;
#[cfg(target_os = "linux")]
mod gdb;
mod gil;
mod gradients;
mod kernel;
mod ndarray;
mod profile;
mod recording;
mod value;

/// The native part of `qdc`.
// Arrays are read in place, so the GIL has to keep other threads from reshaping them meanwhile.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        array::Array, array::Field, bundle::Bundle, bundle::devices, differentiable::Differentiable,
        error::BundleError, error::DeviceError, error::GradientError, error::KernelError, kernel::Kernel,
        profile::Profile, recording::Recording,
    };
}
