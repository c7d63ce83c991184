//! How each entry stands to the others that autodiff made, worked out from their names once, at load.
//!
//! Invariant: a [`Leg`] has a position among its [`Adjoint`]'s taped parameters for each parameter of its entry.

use qdc_bundle::{CHECKED, GRAD, Index};

use crate::Signature;

pub(crate) struct Kinship {
    /// A checked twin is for tapes alone.
    pub(crate) is_twin: bool,
    /// As [`gradient_params`] gives them.
    pub(crate) gradient_params: Vec<usize>,
    pub(crate) gradient: Gradient,
}

pub(crate) enum Gradient {
    /// The entry uses nothing that has one.
    Needless,
    /// With a sentence that says why.
    Refused(String),
    Made(Box<Adjoint>),
}

pub(crate) struct Adjoint {
    pub(crate) position: usize,
    pub(crate) taped: Signature,
    pub(crate) gradient_params: Vec<usize>,
    /// Whether the legs are checked twins.
    pub(crate) is_checked: bool,
    pub(crate) forward: Leg,
    pub(crate) backward: Leg,
}

/// One of the two calls that a tape makes.
pub(crate) struct Leg {
    pub(crate) position: usize,
    pub(crate) args: Vec<usize>,
}

impl Kinship {
    pub(crate) fn of(index: &Index, position: usize) -> Self {
        let signature @ Signature { name, .. } = &index.entries[position].signature;
        let gradient = match (index.derived(name, GRAD), index.refusal(name)) {
            (Some(adjoint), _) => Adjoint::of(index, position, adjoint).map_or_else(
                || Gradient::Refused(no_gradient(name, "its checked twins take parameters that it does not")),
                |adjoint| Gradient::Made(adjoint.into()),
            ),
            (None, Some(refusal)) => Gradient::Refused(refusal),
            _ if index.is_derived(name, GRAD) => Gradient::Refused(no_gradient(name, "it is an adjoint itself")),
            _ => Gradient::Needless,
        };
        Self { is_twin: index.is_derived(name, CHECKED), gradient_params: gradient_params(signature), gradient }
    }
}

impl Adjoint {
    fn of(index: &Index, primal: usize, position: usize) -> Option<Self> {
        let signature = |position: usize| &index.entries[position].signature;
        let taped = signature(primal).taped(signature(position));
        let twin = |position| index.derived(&signature(position).name, CHECKED);
        let twins = twin(primal).zip(twin(position));
        let leg = |position| {
            let params = signature(position).params.iter();
            let args = params.map(|param| taped.params.iter().position(|known| known.name == param.name));
            Some(Leg { position, args: args.collect::<Option<_>>()? })
        };
        let (forward, backward) = twins.unwrap_or((primal, position));
        let (forward, backward, gradient_params) = (leg(forward)?, leg(backward)?, gradient_params(&taped));
        Some(Self { position, taped, gradient_params, is_checked: twins.is_some(), forward, backward })
    }
}

/// The positions of the parameters that are the gradient of the one before.
fn gradient_params(signature: &Signature) -> Vec<usize> {
    (0..signature.params.len()).filter(|&position| signature.primal_of(position).is_some()).collect()
}

pub(crate) fn no_gradient(entry: &str, reason: &str) -> String {
    format!("`{entry}` has no gradient: {reason}")
}
