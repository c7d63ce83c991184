//! Everything that can go wrong. Each message is complete, and can be shown to a user as it is.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use qdc_bundle::Failure;

/// Why a bundle did not load, or a call or an access was refused. A refused call or access has no effect.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bundle's file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read {
        /// The path as it was given.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The file is not a bundle, or is damaged or too new.
    #[error(transparent)]
    Bundle(#[from] qdc_bundle::Error),
    /// An option or an environment variable has a value that means nothing.
    #[error("{0}")]
    InvalidOption(String),
    /// The bundle, or one entry, has no code that this machine can run with these options.
    #[error("{0}")]
    Unsupported(String),
    /// The payload is intact, but is not code that the loader can map.
    #[error("cannot map the bundle's code: {0}")]
    InvalidPayload(String),
    /// A GPU's driver reported a failure, which may be that of an earlier launch.
    #[error("{0}")]
    Device(String),
    /// The system or the device refused memory.
    #[error("{0}")]
    OutOfMemory(String),
    /// The bundle exports no entry or field of that name.
    #[error("{0}")]
    NotFound(String),
    /// A call has too many or too few arguments.
    #[error("{0}")]
    ArgumentCount(String),
    /// An argument does not suit its parameter.
    #[error("argument `{param}` of `{entry}` {problem}")]
    #[non_exhaustive]
    Argument {
        /// The entry's name.
        entry: String,
        /// The parameter's name.
        param: String,
        /// The rest of the sentence.
        problem: String,
    },
    /// A check failed while the entry ran: an `assert`, an index or a divisor in a debug build, or any exception in a
    /// routine. The arrays and fields that the entry writes are left half done, and the module can still be used.
    #[error("{}", Failure { message: message.clone(), trace: trace.clone() })]
    #[non_exhaustive]
    Failed {
        /// What went wrong, with the values that were involved.
        message: String,
        /// `FILE:LINE in FUNCTION`, for the place where it did and then for each call that led there.
        trace: Vec<String>,
    },
    /// An array, a field or a result was accessed with the wrong type or size.
    #[error("{0}")]
    Access(String),
    /// An entry or a field has no gradient, or a tape cannot give the one that is asked for.
    #[error("{0}")]
    Gradient(String),
}

impl Error {
    /// Says what was wanted, if this is a refusal of memory, which says only why.
    pub(crate) fn while_allocating(self, size: usize, subject: impl Display) -> Self {
        match self {
            Self::OutOfMemory(why) => Self::OutOfMemory(format!("cannot allocate {size} bytes for {subject}: {why}")),
            other => other,
        }
    }
}

/// The names in backquotes with commas between them, or "none". Neighbours that are the same are named once.
pub(crate) fn list(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    names.dedup();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
