//! How names relate what autodiff adds to a bundle to what the source exports.
//!
//! Invariant: an entry or an array has no members, so a name that extends one's is never the source's own.

use crate::{Field, Index, Param, ParamKind, Signature};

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

    /// What a tape must be given to call this and later its `adjoint`: the adjoint's parameters, then any others of
    /// its own. A gradient still follows its array, and an array is written if either writes it.
    pub fn taped(&self, adjoint: &Self) -> Self {
        let mut params = adjoint.params.clone();
        for (position, param) in self.params.iter().enumerate() {
            let find = |name: &str| params.iter().position(|known| known.name == name);
            match find(&param.name) {
                Some(known) if param.is_written() => params[known] = param.clone(),
                Some(_) => {}
                None => {
                    let array = self.primal_of(position).and_then(|array| find(&self.params[array].name));
                    params.insert(array.map_or(params.len(), |array| array + 1), param.clone());
                }
            }
        }
        Self { params, ..self.clone() }
    }
}

impl Param {
    pub fn is_written(&self) -> bool {
        matches!(self.kind, ParamKind::Array { written: true, .. })
    }
}

impl Index {
    /// The position of the entry that extends the name of the entry `name` with `suffix`.
    pub fn derived(&self, name: &str, suffix: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.signature.name.strip_suffix(suffix) == Some(name))
    }

    /// Whether the entry `name` is an adjoint or a checked twin, by the `suffix` that says which.
    pub fn is_derived(&self, name: &str, suffix: &str) -> bool {
        name.strip_suffix(suffix).is_some_and(|name| self.entries.iter().any(|entry| entry.signature.name == name))
    }

    /// A sentence that names the entry, and says why its adjoint could not be made.
    pub fn refusal(&self, name: &str) -> Option<String> {
        // A routine's reason may be about one of its kernels, or about neither.
        let (reason, opening) = (self.without_gradient.get(name)?, format!("`{name}` has no gradient: "));
        Some(format!("{opening}{}", reason.strip_prefix(&opening).unwrap_or(reason)))
    }

    /// The field whose gradient or tangent `field` is, by the `suffix` that says which.
    pub fn primal_of(&self, field: &Field, suffix: &str) -> Option<&Field> {
        let name = field.name.strip_suffix(suffix)?;
        self.fields.iter().find(|primal| primal.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Returns, Scalar};

    /// Every parameter is an array, and one that is written ends with `!`.
    fn signature(params: &str) -> Signature {
        let param = |text: &str| Param {
            name: text.trim_end_matches('!').into(),
            element: Scalar::F32.into(),
            kind: ParamKind::Array { rank: 1, written: text.ends_with('!') },
        };
        let params = params.split(' ').map(param).collect();
        Signature { name: "f".into(), doc: String::new(), declared: Vec::new(), params, returns: Returns::Nothing }
    }

    #[test]
    fn a_tape_takes_all_that_either_call_does() {
        let taped = signature("s.own x x.grad y!").taped(&signature("s.other x y y.grad!"));
        assert_eq!(taped, signature("s.other x x.grad y! y.grad! s.own"));
    }
}
