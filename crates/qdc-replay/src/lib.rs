//! Plays a recording that `python -m qdc.record` made, on the bundle that is built from its wrapper.
//!
//! ```no_run
//! use qdc_loader::Module;
//! use qdc_replay::{Player, Recording};
//!
//! # fn main() -> Result<(), qdc_replay::Error> {
//! // SAFETY: the recording and its bundle are our own, and nothing is writing to them.
//! let (recording, module) = unsafe { (Recording::open("scene")?, Module::load("scene.qdb")?) };
//! let mut player = Player::new(&recording, &module)?;
//! for step in recording.steps() {
//!     // SAFETY: these launches stayed in bounds when they were recorded.
//!     unsafe { player.play_to(step.end)? };
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Invariant: a recording that is damaged, or is another bundle's, gives an [`Error`] and never a panic.

#![warn(missing_docs)]

#[allow(missing_docs)]
mod compare;
mod patch;
mod player;
mod recording;

use std::io;
use std::path::PathBuf;

#[doc(hidden)]
pub use compare::{Difference, Inputs, compare};
pub use player::Player;
pub use recording::Recording;

/// Why a recording cannot be opened or played.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("the recording has format {found}, but this version reads only formats up to {}", recording::FORMAT)]
    NewerFormat { found: u32 },
    #[error("the recording is damaged, or is not this bundle's: {0}")]
    Mismatch(String),
    #[error("there is nothing to compare `{entry}` with, since it was recorded with --skip")]
    Skipped { entry: String },
    #[error(transparent)]
    Loader(#[from] qdc_loader::Error),
}
