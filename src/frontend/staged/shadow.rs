//! The gradients and tangents of arrays.
//!
//! Invariant: a shadow has its primal's type, shape and layout, and goes wherever that is passed. It has no shadows.

use std::rc::Rc;

use super::{Array, ArrayType, Storage};
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{Scalar, Shadow, Values};

impl Array {
    /// As in Quadrants, a field of floats has one even if that has not been given storage.
    pub fn shadow(self: &Rc<Self>, kind: Shadow) -> Option<Rc<Self>> {
        let position = self.shadows.borrow().iter().position(|&own| own == kind);
        let storage = match &self.storage {
            Storage::Module(_) if position.is_some() || self.is_field && self.scalar.is_float() => {
                Storage::Shadow { primal: self.clone(), kind }
            }
            Storage::Module(_) | Storage::Shadow { .. } | Storage::Shared { .. } => return None,
            Storage::Window { whole, start } => Storage::Window { whole: whole.shadow(kind)?, start: *start },
            Storage::Buffer { buffers, region } => {
                Storage::Buffer { buffers: Values::from_elem(buffers[1 + position?], 1), region: *region }
            }
        };
        Some(Rc::new(Self { axes: self.axes.clone(), shadows: Default::default(), storage, ..**self }))
    }

    /// Itself, then each of the shadows that `ty` has.
    pub fn with_shadows(self: &Rc<Self>, ty: &ArrayType) -> Vec<Rc<Self>> {
        let shadows = ty.shadows.iter().map(|&kind| self.shadow(kind).expect("the type is the array's, or has less"));
        [self.clone()].into_iter().chain(shadows).collect()
    }
}

impl Interpreter<'_> {
    pub fn shadow_named(&mut self, name: &Value) -> Result<Shadow> {
        Shadow::from_name(&self.text(name)?).map_or_else(|| self.expected("`grad` or `dual`", name), Ok)
    }

    /// What stands for `array` as a `ty`.
    pub fn buffers(&mut self, array: &Rc<Array>, ty: &ArrayType) -> Result<Values> {
        array.with_shadows(ty).iter().map(|each| self.buffer(each)).collect()
    }

    /// Gives storage to a shadow of one of the module's arrays.
    pub fn add_shadow(&mut self, array: &Array, kind: Shadow) -> Result<()> {
        self.check_mutable(None, "a field's layout")?;
        self.check_differentiable(array.scalar, kind)?;
        if !matches!(&array.storage, Storage::Module(id) if id.get().is_none()) {
            return self
                .fail("value", format!("this field is in use, so it is too late to give it a `{}`", kind.name()));
        }
        array.shadows.borrow_mut().insert(kind);
        Ok(())
    }

    pub fn check_differentiable(&self, scalar: Scalar, kind: Shadow) -> Result<()> {
        if scalar.is_float() {
            return Ok(());
        }
        self.fail(
            "type",
            format!("an array of `{scalar}` cannot have a `{}`: only floats have derivatives", kind.name()),
        )
    }
}
