//! How names relate what autodiff adds to a bundle to what the source exports.
//!
//! Invariant: an entry or an array has no members, so a name that extends one's is never the source's own.

use crate::{Field, Index, ParamKind, Signature};

/// Ends the name of an entry's adjoint, and of the gradient of a field or of an array parameter.
pub const GRAD: &str = ".grad";
/// Ends the name of a field's tangent.
pub const DUAL: &str = ".dual";
/// Ends the name of a twin of an entry or of its adjoint, with the same parameters, that only a debug build has. The
/// entry's twin pushes on [`Stack::Digests`](crate::Stack::Digests), and the adjoint's pops that and fails if a value
/// that it needs has changed.
pub const CHECKED: &str = ".checked";

impl Signature {
    /// The position of the array whose gradient the parameter at `position` is. It is the one before.
    pub fn primal_of(&self, position: usize) -> Option<usize> {
        let (name, before) = (self.params[position].name.strip_suffix(GRAD)?, position.checked_sub(1)?);
        (self.params[before].name == name && self.params[before].kind != ParamKind::Value).then_some(before)
    }
}

impl Index {
    /// The field whose gradient or tangent `field` is, by the `suffix` that says which.
    pub fn primal_of(&self, field: &Field, suffix: &str) -> Option<&Field> {
        let name = field.name.strip_suffix(suffix)?;
        self.fields.iter().find(|primal| primal.name == name)
    }
}
