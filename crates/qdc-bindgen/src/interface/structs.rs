//! The source's structs and dataclasses, and for each whose arrays have gradients a struct of those.

use std::collections::HashMap;

use qdc_bundle::{Entry, Index, ParamKind};

use super::{Member, Type};

/// It has all its numbers, and the arrays that some entry uses. Two may have one name.
pub struct Struct<'a> {
    pub name: String,
    pub members: Vec<Member<'a>>,
    /// The earlier struct whose gradients it holds, under the names of their arrays.
    pub primal: Option<usize>,
}

/// By a struct's position in the index and a member's in that.
type Arrays<'a> = HashMap<(usize, usize), Type<'a>>;

impl<'a> Struct<'a> {
    /// Those of the index come first, in its order.
    pub(super) fn all(index: &'a Index) -> Vec<Self> {
        let [arrays, gradients] = [false, true].map(|are_gradients| used_arrays(index, are_gradients));
        let mut structs = Vec::new();
        for (id, described) in index.structs.iter().enumerate() {
            let members = members(described, |position, member| match member {
                qdc_bundle::Member::Value(element) => Some(Type::Value(element)),
                qdc_bundle::Member::Struct(inner) => Some(Type::Struct(*inner as usize)),
                qdc_bundle::Member::Array { .. } => arrays.get(&(id, position)).copied(),
            });
            structs.push(Self { name: described.name.clone(), members, primal: None });
        }
        for (id, described) in index.structs.iter().enumerate() {
            let members = members(described, |position, member| match member {
                qdc_bundle::Member::Struct(inner) => Self::gradient_of(&structs, *inner as usize),
                _ => gradients.get(&(id, position)).copied(),
            });
            let name = format!("{}Grad", described.name);
            structs.extend((!members.is_empty()).then_some(Self { name, members, primal: Some(id) }));
        }
        structs
    }

    pub(super) fn gradient_of(structs: &[Self], id: usize) -> Option<Type<'a>> {
        structs.iter().position(|it| it.primal == Some(id)).map(Type::Struct)
    }
}

/// Those that have a type.
fn members<'a>(
    described: &'a qdc_bundle::Struct,
    type_of: impl Fn(usize, &'a qdc_bundle::Member) -> Option<Type<'a>>,
) -> Vec<Member<'a>> {
    let members = described.members.iter().enumerate();
    members.filter_map(|(at, (name, member))| Some(Member { name: name.clone(), ty: type_of(at, member)? })).collect()
}

fn used_arrays(index: &Index, are_gradients: bool) -> Arrays<'_> {
    let mut arrays = Arrays::new();
    for entry @ Entry { signature, .. } in &index.entries {
        for (position, param) in signature.params.iter().enumerate() {
            if let ParamKind::Array { written, .. } = param.kind
                && signature.primal_of(position).is_some() == are_gradients
                && let Some(member) = owner(index, entry, &param.name)
                && (written || !arrays.contains_key(&member))
            {
                arrays.insert(member, Type::of(param));
            }
        }
    }
    arrays
}

/// The struct that has the first array on `path`, and the array's position among its members.
fn owner(index: &Index, entry: &Entry, path: &str) -> Option<(usize, usize)> {
    let mut steps = path.split('.');
    let mut id = *entry.structs.get(steps.next()?)? as usize;
    loop {
        let (members, step) = (&index.structs[id].members, steps.next()?);
        let position = members.iter().position(|(name, _)| name == step)?;
        match members[position].1 {
            qdc_bundle::Member::Struct(inner) => id = inner as usize,
            _ => return Some((id, position)),
        }
    }
}
