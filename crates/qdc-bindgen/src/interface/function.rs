//! What a program can call: each entry but the checked twins, and each that has an adjoint once more, on a tape.

use qdc_bundle::{CHECKED, Entry, GRAD, Index, Param, Returns, Signature};

use super::{Member, Struct, Type};

pub struct Function<'a> {
    pub name: String,
    pub doc: String,
    pub role: Role,
    /// The position of the function that stands for the entry which it calls, and that entry's signature.
    pub entry: usize,
    pub signature: &'a Signature,
    /// One for each of `signature.declared`, followed by its gradient if the call passes one.
    pub params: Vec<Member<'a>>,
    pub arguments: Vec<Argument<'a>>,
    /// If it returns a struct. Its results are then that struct's numbers, depth first.
    pub result: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// An export that has no adjoint.
    Plain,
    Differentiable,
    Adjoint,
    Taped,
}

/// A number or an array that a call passes.
pub struct Argument<'a> {
    pub param: &'a Param,
    /// Where it comes from: a position in [`Function::params`], then one in each struct on the way.
    pub route: Vec<usize>,
}

impl<'a> Function<'a> {
    pub(super) fn all(index: &'a Index, structs: &[Struct<'a>]) -> Result<Vec<Self>, String> {
        let (mut plain, mut taped) = (Vec::new(), Vec::new());
        let entries = index.entries.iter().filter(|entry| !index.is_derived(&entry.signature.name, CHECKED));
        for (position, entry) in entries.enumerate() {
            let name = &entry.signature.name;
            let misfit = || format!("the bundle's types do not fit its entry `{name}`");
            let function = |adjoint| Self::of(entry, position, adjoint, structs).ok_or_else(misfit);
            let mut own = function(None)?;
            if let Some(adjoint) = index.derived(name, GRAD) {
                let (name, doc) = (format!("{name}.taped"), format!("Calls `{name}`, and records that on a tape."));
                taped.push(Self { name, doc, role: Role::Taped, ..function(Some(&index.entries[adjoint].signature))? });
                own.role = Role::Differentiable;
            } else if let Some(refusal) = index.refusal(name) {
                own.doc += &format!("\n\n{refusal}");
            } else if let Some(primal) = name.strip_suffix(GRAD).filter(|_| index.is_derived(name, GRAD)) {
                (own.role, own.doc) = (Role::Adjoint, format!("The adjoint of `{primal}`."));
            }
            plain.push(own);
        }
        Ok(plain.into_iter().chain(taped).collect())
    }

    /// Given its `adjoint`, it takes what a tape does.
    fn of(entry: &'a Entry, position: usize, adjoint: Option<&'a Signature>, structs: &[Struct<'a>]) -> Option<Self> {
        let Entry { signature, structs: own, .. } = entry;
        let whole = adjoint.map_or_else(|| signature.clone(), |adjoint| signature.taped(adjoint));
        let known = || signature.params.iter().chain(adjoint.iter().flat_map(|adjoint| &adjoint.params));
        let paths: Vec<_> = (0..whole.params.len()).map(|position| path(&whole, position)).collect();
        let passed: Vec<_> = whole.params.iter().map(|param| known().find(|&it| it == param)).collect::<Option<_>>()?;

        let mut params = Vec::new();
        for declared in &signature.declared {
            let array_or_value = |name: &str| Some(Type::of(passed[paths.iter().position(|path| path[..] == [name])?]));
            let (name, id) = (&declared.name, own.get(&declared.name).map(|&id| id as usize));
            params.push(Member { name: name.clone(), ty: id.map(Type::Struct).or_else(|| array_or_value(name))? });
            let name = format!("{name}{GRAD}");
            if paths.iter().any(|path| path[0] == name) {
                let ty = id.map_or_else(|| array_or_value(&name), |id| Struct::gradient_of(structs, id))?;
                params.push(Member { name, ty });
            }
        }
        let argument = |(param, path): (_, &Vec<_>)| Some(Argument { param, route: route(&params, structs, path)? });
        let arguments = passed.into_iter().zip(&paths).map(argument).collect::<Option<_>>()?;
        let result = match &signature.returns {
            Returns::Struct(..) => Some(*own.get(Entry::RESULT)? as usize),
            _ => None,
        };
        let (name, doc) = (signature.name.clone(), signature.doc.clone());
        Some(Self { name, doc, role: Role::Plain, entry: position, signature, params, arguments, result })
    }
}

/// The names that lead to a parameter. The gradient of `state.x` is at `state.grad`, then `x`.
fn path(signature: &Signature, position: usize) -> Vec<String> {
    let array = signature.primal_of(position);
    let mut steps: Vec<_> = signature.params[array.unwrap_or(position)].name.split('.').map(str::to_owned).collect();
    steps[0].extend(array.map(|_| GRAD));
    steps
}

/// The position that each step of `path` takes, from `members` to a number or an array.
fn route(members: &[Member], structs: &[Struct], path: &[String]) -> Option<Vec<usize>> {
    let (step, rest) = path.split_first()?;
    let position = members.iter().position(|member| member.name == *step)?;
    match members[position].ty {
        Type::Struct(id) => Some([vec![position], route(&structs[id].members, structs, rest)?].concat()),
        _ => rest.is_empty().then(|| vec![position]),
    }
}
