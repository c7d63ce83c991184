//! DLPack, by which array libraries lend each other memory.
//!
//! Invariant: each tensor's deleter is called exactly once, by the consumer if it took the tensor out of its capsule,
//! and otherwise by the capsule.

mod abi;
mod export;
mod import;

pub(crate) use abi::Location;
pub(crate) use export::Request;
pub(crate) use import::Tensor;
