//! Arrays whose element type and rank are part of their Rust type, as generated bindings take and give them.

mod tensor;
mod view;

pub use tensor::Tensor;
pub use view::{View, ViewMut};

/// Includes the bindings that `qdc-build` generated for the bundle of that name. Put it in a module of its own.
#[macro_export]
macro_rules! include_bundle {
    ($name:literal) => {
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/qdc/", $name, ".rs"));
    };
}
