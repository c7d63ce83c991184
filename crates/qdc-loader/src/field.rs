//! The arrays that a module keeps between calls.

use std::ops::Deref;
use std::sync::Arc;

use crate::gpu::Gpu;
use crate::{Array, Error};

/// A field of a [`Module`](crate::Module): an [`Array`] that its kernels use by name. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Field {
    array: Array,
    offset: Arc<[i32]>,
    pub(crate) exported: bool,
}

impl Field {
    pub(crate) fn allocate(field: qdc_bundle::Field, gpu: Option<&Arc<Gpu>>) -> Result<Self, Error> {
        let qdc_bundle::Field { name, exported, element, shape, offset, .. } = field;
        let shape = shape.into_iter().map(|extent| extent as usize).collect();
        Ok(Self { array: Array::allocate(Some(name), element, shape, gpu)?, offset: offset.into(), exported })
    }

    /// For each axis, the index that kernels give to its first element. The methods of [`Array`] ignore it.
    pub fn offset(&self) -> &[i32] {
        &self.offset
    }

    /// Its name in the source. That of a member of a field of structs is `outer.member`.
    pub fn name(&self) -> &str {
        self.array.field_name().unwrap_or_default()
    }
}

impl Deref for Field {
    type Target = Array;

    fn deref(&self) -> &Array {
        &self.array
    }
}
