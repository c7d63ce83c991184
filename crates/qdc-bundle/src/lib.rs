//! The bundle file format and the launch ABI: all that the compiler and the loader share.
//!
//! Invariant: the serialised types are a stored format. bincode writes members and variants by position, so a new
//! variant goes last, and any other change needs a new format version.

pub mod abi;
pub mod coverage;
mod file;
mod fingerprint;
mod formula;
mod gradient;
pub mod host;
mod index;
mod log;
mod operation;
mod plan;
mod scalar;
mod target;
mod triple;
mod types;
mod validate;

pub use file::*;
pub use formula::*;
pub use gradient::*;
pub use index::*;
pub use log::*;
pub use operation::*;
pub use plan::*;
pub use scalar::*;
pub use target::*;
pub use triple::*;
pub use types::*;
