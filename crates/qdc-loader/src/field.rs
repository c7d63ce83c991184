//! The arrays that a module keeps between calls.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use qdc_bundle::{DUAL, GRAD, Index};

use crate::gpu::Gpu;
use crate::{Array, Error};

/// A field of a [`Module`](crate::Module): an [`Array`] that its kernels use by name. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Field {
    array: Array,
    offset: Arc<[i32]>,
    pub(crate) exported: bool,
    is_gradient: bool,
    grad: Option<Arc<Self>>,
    dual: Option<Arc<Self>>,
}

impl Field {
    /// Each of the index's, with its gradient and its tangent.
    pub(crate) fn allocate_all(index: &Index, gpu: Option<&Arc<Gpu>>) -> Result<Vec<Self>, Error> {
        let allocate = |field| Self::allocate(field, index.primal_of(field, GRAD).is_some(), gpu);
        let fields = index.fields.iter().map(allocate).collect::<Result<Vec<_>, _>>()?;
        let by_name: HashMap<_, _> = fields.iter().map(|field| (field.name(), field)).collect();
        let link = |field: &Self| {
            let shadow = |suffix| by_name.get(&*[field.name(), suffix].concat()).map(|&it| Arc::new(it.clone()));
            Self { grad: shadow(GRAD), dual: shadow(DUAL), ..field.clone() }
        };
        Ok(fields.iter().map(link).collect())
    }

    fn allocate(field: &qdc_bundle::Field, is_gradient: bool, gpu: Option<&Arc<Gpu>>) -> Result<Self, Error> {
        let qdc_bundle::Field { name, exported, element, shape, offset, .. } = field.clone();
        let shape = shape.into_iter().map(|extent| extent as usize).collect();
        let array = Array::allocate(Some(name), element, shape, gpu)?;
        Ok(Self { array, offset: offset.into(), exported, is_gradient, grad: None, dual: None })
    }

    /// For each axis, the index that kernels give to its first element. The methods of [`Array`] ignore it.
    pub fn offset(&self) -> &[i32] {
        &self.offset
    }

    /// Its name in the source. That of a member of a field of structs is `outer.member`.
    pub fn name(&self) -> &str {
        self.array.field_name().unwrap_or_default()
    }

    /// The field that holds its gradient, if it is declared `needs_grad=True`.
    pub fn grad(&self) -> Result<&Self, Error> {
        self.grad.as_deref().ok_or_else(|| self.lacks("grad"))
    }

    /// The field that holds its tangent, if it is declared `needs_dual=True`.
    pub fn dual(&self) -> Result<&Self, Error> {
        self.dual.as_deref().ok_or_else(|| self.lacks("dual"))
    }

    /// Whether it is the [`grad`](Self::grad) of another.
    pub fn is_gradient(&self) -> bool {
        self.is_gradient
    }

    fn lacks(&self, shadow: &str) -> Error {
        Error::Gradient(format!("field `{}` has no `{shadow}`: it is not declared `needs_{shadow}=True`", self.name()))
    }
}

impl AsRef<Array> for Field {
    fn as_ref(&self) -> &Array {
        &self.array
    }
}

impl Deref for Field {
    type Target = Array;

    fn deref(&self) -> &Array {
        &self.array
    }
}
