//! Passes for GPUs: two that all need, and three that bring a task down to what a shader can express.

pub mod blocks;
pub mod flatten;
pub mod grid;
pub mod integers;
pub mod words;

use crate::ir::Scalar;

/// What passes may assume about a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gpu {
    /// The fewest threads that a subgroup can have, if they can [shuffle](crate::ir::Op::ShuffleXor).
    pub subgroup: Option<u32>,
    /// Whether its subgroups are of their stated size only in a block that is a whole number of them, and need not
    /// hold consecutive threads.
    pub needs_full_subgroups: bool,
    /// The float types that a shader can add atomically.
    pub atomic_add: &'static [Scalar],
}
