//! A bundle as a host program sees it. The index has structs flattened into dotted names; here they are whole again.
//!
//! Invariant: a path that a call passes, or that a result has, leads through these types to the type that the
//! signature gives it. Names are still the source's.

use qdc_bundle::{Element, Entry, Field, Index, ParamKind, Returns, Signature};

pub struct Interface<'a> {
    /// What the user calls the bundle.
    pub name: &'a str,
    pub index: &'a Index,
    /// Each comes after those that it holds.
    pub structs: Vec<Struct<'a>>,
    /// In the index's order.
    pub functions: Vec<Function<'a>>,
    /// The exported ones.
    pub fields: Vec<FieldTree<'a>>,
}

/// It has all its numbers, and the arrays that some entry uses. Two may have one name.
pub struct Struct<'a> {
    pub name: &'a str,
    pub members: Vec<Member<'a>>,
}

/// A member or a parameter.
pub struct Member<'a> {
    pub name: &'a str,
    pub ty: Type<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type<'a> {
    Value(&'a Element),
    /// A struct's member is `written` if any entry writes it.
    Array {
        element: &'a Element,
        rank: u8,
        written: bool,
    },
    /// A position in [`Interface::structs`].
    Struct(usize),
}

pub struct Function<'a> {
    pub signature: &'a Signature,
    /// One for each of `signature.declared`.
    pub params: Vec<Member<'a>>,
    /// Where each of `signature.params` comes from: a position in `params`, then one in each struct on the way.
    pub arguments: Vec<Vec<usize>>,
    /// If it returns a struct. Its results are then that struct's numbers, depth first.
    pub result: Option<usize>,
}

/// A field of structs has a field for each member.
pub enum FieldTree<'a> {
    /// The last part of its name, and the field.
    Field(&'a str, &'a Field),
    Struct(&'a str, Vec<FieldTree<'a>>),
}

impl<'a> Interface<'a> {
    /// Fails only if the index contradicts itself, which none that qdc writes does.
    pub fn of(name: &'a str, index: &'a Index) -> Result<Self, String> {
        let structs = structs(index);
        let function = |entry: &'a Entry| {
            Function::of(entry, &structs)
                .ok_or_else(|| format!("the bundle's types do not fit its entry `{}`", entry.signature.name))
        };
        let functions = index.entries.iter().map(function).collect::<Result<_, _>>()?;
        let mut fields = Vec::new();
        for field in index.fields.iter().filter(|field| field.exported) {
            FieldTree::insert(&mut fields, &field.name, field);
        }
        Ok(Self { name, index, structs, functions, fields })
    }

    /// Whether it is an array, or a struct with one at any depth.
    pub fn has_array(&self, ty: Type) -> bool {
        match ty {
            Type::Struct(id) => self.structs[id].members.iter().any(|member| self.has_array(member.ty)),
            _ => matches!(ty, Type::Array { .. }),
        }
    }
}

fn structs(index: &Index) -> Vec<Struct<'_>> {
    let mut members: Vec<Vec<Option<Type>>> = Vec::new();
    for described in &index.structs {
        let types = described.members.iter().map(|(_, member)| match member {
            qdc_bundle::Member::Value(element) => Some(Type::Value(element)),
            qdc_bundle::Member::Struct(id) => Some(Type::Struct(*id as usize)),
            qdc_bundle::Member::Array { .. } => None,
        });
        members.push(types.collect());
    }
    for entry in &index.entries {
        for param in &entry.signature.params {
            if let ParamKind::Array { rank, written } = param.kind
                && let Some((id, position)) = owner(index, entry, &param.name)
            {
                let ty = &mut members[id][position];
                let written = written || matches!(ty, Some(Type::Array { written: true, .. }));
                *ty = Some(Type::Array { element: &param.element, rank, written });
            }
        }
    }
    let structs = index.structs.iter().zip(members).map(|(described, types)| {
        let members = described.members.iter().zip(types).filter_map(|((name, _), ty)| Some(Member { name, ty: ty? }));
        Struct { name: &described.name, members: members.collect() }
    });
    structs.collect()
}

/// The struct that has the array at `path`, and the array's position among its members.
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

impl<'a> Function<'a> {
    fn of(Entry { signature, structs: own, .. }: &'a Entry, structs: &[Struct<'a>]) -> Option<Self> {
        let params = signature.declared.iter().map(|declared| {
            let passed = || signature.params.iter().find(|param| param.name == declared.name).map(Type::of);
            let ty = own.get(&declared.name).map(|&id| Type::Struct(id as usize)).or_else(passed)?;
            Some(Member { name: &declared.name, ty })
        });
        let params: Vec<_> = params.collect::<Option<_>>()?;
        let arguments = signature.params.iter().map(|param| route(&params, structs, &param.name));
        let result = match &signature.returns {
            Returns::Struct(..) => Some(*own.get(Entry::RESULT)? as usize),
            _ => None,
        };
        Some(Self { signature, arguments: arguments.collect::<Option<_>>()?, params, result })
    }
}

/// The position that each step of `path` takes, from `members` to a number or an array.
fn route(members: &[Member], structs: &[Struct], path: &str) -> Option<Vec<usize>> {
    let (step, rest) = path.split_once('.').map_or((path, None), |(step, rest)| (step, Some(rest)));
    let position = members.iter().position(|member| member.name == step)?;
    match (members[position].ty, rest) {
        (Type::Struct(id), Some(rest)) => Some([vec![position], route(&structs[id].members, structs, rest)?].concat()),
        (Type::Struct(_), None) | (_, Some(_)) => None,
        (_, None) => Some(vec![position]),
    }
}

impl<'a> Type<'a> {
    pub fn of(qdc_bundle::Param { element, kind, .. }: &'a qdc_bundle::Param) -> Self {
        match *kind {
            ParamKind::Value => Self::Value(element),
            ParamKind::Array { rank, written } => Self::Array { element, rank, written },
        }
    }
}

impl<'a> FieldTree<'a> {
    pub fn name(&self) -> &'a str {
        let (Self::Field(name, _) | Self::Struct(name, _)) = self;
        name
    }

    fn insert(trees: &mut Vec<Self>, path: &'a str, field: &'a Field) {
        let Some((outer, rest)) = path.split_once('.') else { return trees.push(Self::Field(path, field)) };
        match trees.iter_mut().find(|tree| tree.name() == outer) {
            Some(Self::Struct(_, members)) => Self::insert(members, rest, field),
            _ => {
                let mut members = Vec::new();
                Self::insert(&mut members, rest, field);
                trees.push(Self::Struct(outer, members));
            }
        }
    }
}
