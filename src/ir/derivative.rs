//! What the front end tells autodiff. None of it is left afterwards.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{FieldId, FuncId, Value};

/// An array of derivatives, which has the type and the shape of its primal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Shadow {
    /// For reverse mode.
    Grad,
    /// For forward mode.
    Dual,
}

impl Shadow {
    pub const ALL: [Self; 2] = [Self::Grad, Self::Dual];

    /// As an attribute of the primal.
    pub fn name(self) -> &'static str {
        match self {
            Self::Grad => "grad",
            Self::Dual => "dual",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|shadow| shadow.name() == name)
    }
}

/// The shadow of each field and each parameter that has one.
#[derive(Clone, Default)]
pub struct Shadows {
    pub fields: BTreeMap<(FieldId, Shadow), FieldId>,
    pub params: BTreeMap<(FuncId, Shadow), Vec<(Value, Value)>>,
    /// The shadows of the module's ndarrays. As in Quadrants, a tape does not clear these.
    pub of_ndarrays: BTreeSet<FieldId>,
}

impl Shadows {
    /// Each primal, with its shadow.
    pub fn of_params(&self, function: FuncId, kind: Shadow) -> &[(Value, Value)] {
        self.params.get(&(function, kind)).map_or(&[], Vec::as_slice)
    }
}

/// What a routine can call in place of a kernel, with the same arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Derivative {
    /// The kernel, which also works out the dual of all that it writes.
    Tangent,
    /// The kernel, whose adjoint is to follow. One that is checked leaves a digest of the values that will need.
    Taped { is_checked: bool },
    /// Moves the gradient of what the kernel wrote on to what it read, and has no results. It writes no primal. One
    /// that is checked first takes that digest, and fails if the values have changed.
    Adjoint { is_checked: bool },
}

impl Derivative {
    const NAMES: [(Self, &str); 5] = [
        (Self::Tangent, "tangent"),
        (Self::Taped { is_checked: false }, "taped"),
        (Self::Taped { is_checked: true }, "checked_taped"),
        (Self::Adjoint { is_checked: false }, "adjoint"),
        (Self::Adjoint { is_checked: true }, "checked_adjoint"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(derivative, _)| *derivative == self).expect("each has a name").1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, own)| *own == name).map(|&(derivative, _)| derivative)
    }

    pub fn shadow(self) -> Shadow {
        if self == Self::Tangent { Shadow::Dual } else { Shadow::Grad }
    }
}
