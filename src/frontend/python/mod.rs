//! Python, as far as a module of kernels needs it.
//!
//! These are the rules that hold in every frame. Where an operand is not known, or a statement is in a kernel, they
//! hand over to [`staged`](super::staged). Whatever can be written in Python itself is in `stdlib/python`.

mod attribute;
mod call;
mod class;
mod container;
mod define;
mod expr;
mod fold;
mod generator;
mod import;
mod module;
mod mutation;
mod operator;
mod recover;
mod stmt;
mod text;

pub use call::Arguments;
pub use container::Key;
pub use import::Deferred;
pub use module::{Imports, Module};
pub use operator::scalar_op;
pub use stmt::Flow;
