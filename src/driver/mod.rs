//! Takes a source file through the stages of the compiler. No code below this does I/O or starts a thread.
//!
//! Invariant: the same sources and options give the same bytes, in any folder, on any machine, on any number of
//! threads, and whatever is in the cache.

mod build;
mod bundle;
mod cache;
mod codegen;
mod compilation;
mod disk;
mod gradients;
mod jobs;
mod limits;
mod plan;
mod progress;
mod project;
mod remarks;
mod selection;
mod settings;
mod signature;
mod target;
mod tasks;
mod unit;
mod variants;

pub use self::build::{Built, build};
pub use self::cache::Cache;
pub use self::compilation::Compilation;
pub use self::disk::{Disk, Staged};
pub use self::jobs::{start_workers, with_deep_stack};
pub use self::progress::{Account, Phase, Progress, Tally};
pub use self::project::{Project, Recipe};
pub use self::remarks::Remark;
pub use self::settings::Settings;
pub use self::target::{Choice, Target, Targets};
use crate::diagnostic::Diagnostic;

pub type Fallible<T> = Result<T, Box<Diagnostic>>;
