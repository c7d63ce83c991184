//! Loads a bundle made by `qdc build`, and runs its kernels.
//!
//! ```no_run
//! use qdc_loader::{Module, args};
//!
//! # fn main() -> Result<(), qdc_loader::Error> {
//! // SAFETY: the bundle is our own, and nothing is writing to it.
//! let module = unsafe { Module::load("saxpy.qdb")? };
//! let x = vec![1.0f32; 1000];
//! let mut y = vec![2.0f32; 1000];
//! // SAFETY: `saxpy` stays within `x` and `y` when they have the same length.
//! unsafe { module.entry("saxpy")?.call(&args![0.5f32, &x, &mut y])? };
//! # Ok(())
//! # }
//! ```
//!
//! Two things are `unsafe`: loading, because a bundle holds native code, and [calling](Entry::call), because kernels do
//! not check their indices. Everything else that can go wrong is an [`Error`].
//!
//! Invariant: this crate knows nothing of the compiler but `qdc-bundle`.

#![warn(missing_docs)]

mod arg;
mod array;
mod bound;
mod check;
mod choice;
mod console;
mod coverage;
mod cpu;
mod dispatch;
mod drivers;
mod entry;
mod error;
mod field;
mod gpu;
mod gradient;
mod memory;
mod module;
mod options;
mod plan;
mod profile;
mod results;
mod stacks;
mod stream;
mod tape;
mod temporaries;
mod typed;
mod value;

pub use arg::Arg;
pub use array::Array;
pub use bound::Bound;
pub use choice::{Candidate, devices};
pub use coverage::Coverage;
pub use entry::Entry;
pub use error::Error;
pub use field::Field;
pub use half::f16;
pub use module::Module;
pub use options::{Arch, Options};
pub use profile::{Profile, TaskTime};
pub use qdc_bundle::{Declared, Element, Param, ParamKind, Returns, Scalar, Signature, VectorLevel};
pub use results::Results;
pub use stream::{Event, Stream};
pub use tape::Tape;
pub use typed::{Tensor, View, ViewMut};
pub use value::{Number, Value};
