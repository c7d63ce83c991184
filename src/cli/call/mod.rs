//! Calls an entry with data from the command line, for `qdc run` and `qdc gradcheck`.

mod arguments;
mod device;
mod engine;
pub mod npy;
mod tensor;

pub use self::arguments::{Call, field_name};
pub use self::device::Device;
pub use self::engine::Engine;
pub use self::tensor::{Tensor, full_shape};
