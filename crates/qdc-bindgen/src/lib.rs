//! Writes the typed interface of a bundle in a host language. It needs only the bundle's index, and so no compiler.
//!
//! This library exists for `qdc` and `qdc-build`. What it generates is stable, but its own interface is not.
//!
//! Invariant: a name or a docstring from the source stays text. Whatever it holds, the result compiles.

mod c;
mod interface;
mod names;
mod prose;
mod python;
pub mod rust;

pub use interface::Interface;
pub use names::bundle_name;

/// A language whose bindings are one file that stands beside the bundle.
pub struct Language {
    /// As `qdc.toml` spells it.
    pub name: &'static str,
    pub suffix: &'static str,
    pub generate: fn(&Interface) -> String,
}

pub const LANGUAGES: &[Language] = &[
    Language { name: "c", suffix: "h", generate: c::header },
    Language { name: "python", suffix: "pyi", generate: python::generate },
];
