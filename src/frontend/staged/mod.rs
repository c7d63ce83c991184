//! The kernel language: the operations and statements that emit IR.
//!
//! Nothing here optimises or builds SSA form. A variable is a `local`, and a func is inlined by running its body.

mod annotation;
mod arithmetic;
mod array;
mod assign;
mod block;
mod branch;
mod check;
mod checkpoints;
mod formula;
mod func;
mod graph;
mod iteration;
mod log;
mod loops;
mod matrix;
mod number;
mod output;
mod place;
mod real_func;
mod recursion;
mod shadow;
mod stage;
mod stmt;
mod structs;

pub use annotation::{Annotation, Annotations};
pub use array::{Array, ArrayType, Axes, MAX_RANK, Storage};
pub use checkpoints::{FROM_CHECKPOINT, LABEL};
pub use formula::{Formula, TESTED_EXTENT};
pub use log::{Text, Tone};
pub use loops::Loop;
pub use matrix::{Matrix, Shape};
pub use number::{Number, promote};
pub use output::Output;
pub use place::Place;
pub use stage::{RegionId, Stage};
