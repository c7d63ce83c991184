//! Facts about verified IR. An analysis returns a table and leaves the IR alone.

mod alias;
mod cost;
mod definitions;
mod divergence;
mod inputs;
mod order;
mod scatters;
mod slabs;
mod uniformity;

pub use alias::{Place, Root, Roots, Subscript};
pub use cost::{ATOMIC_COST, cost, frequencies, trips};
pub use definitions::{Definer, Definitions, use_counts};
pub use divergence::{Cause, Divergence, divergences};
pub use inputs::{Input, inputs};
pub use order::hazards;
pub use scatters::{Scatters, scatters};
pub use slabs::{Slab, may_have_slabs, slabs};
pub use uniformity::{Shape, Uniformity};
