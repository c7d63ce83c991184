//! Facts about verified IR. An analysis returns a table and leaves the IR alone.

mod alias;
mod cost;
mod definitions;
mod divergence;
mod inputs;
mod order;
mod uniformity;

pub use alias::{Place, Root, Roots, Subscript};
pub use cost::cost;
pub use definitions::{Definer, Definitions, use_counts};
pub use divergence::{Cause, Divergence, divergences};
pub use inputs::{Input, inputs};
pub use order::hazards;
pub use uniformity::{Shape, Uniformity};
