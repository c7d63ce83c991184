//! A bundle as a host program sees it. The index has structs flattened into dotted names; here they are whole again.
//!
//! Invariant: a path that a call passes, or that a result has, leads through these types to the type that the
//! signature gives it. Names are still the source's, and what autodiff adds has a dot, as in `x.grad`.

mod fields;
mod function;
mod structs;

use qdc_bundle::{Element, Index, Param, ParamKind};

pub use self::fields::FieldTree;
pub use self::function::{Argument, Function, Role};
pub use self::structs::Struct;

pub struct Interface<'a> {
    /// What the user calls the bundle.
    pub name: &'a str,
    pub index: &'a Index,
    /// Each comes after those that it holds.
    pub structs: Vec<Struct<'a>>,
    /// One for each entry, in the index's order, and then those that record on a tape.
    pub functions: Vec<Function<'a>>,
    /// The exported ones.
    pub fields: Vec<FieldTree<'a>>,
}

/// A member or a parameter.
pub struct Member<'a> {
    pub name: String,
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

impl<'a> Interface<'a> {
    /// Fails only if the index contradicts itself, which none that qdc writes does.
    pub fn of(name: &'a str, index: &'a Index) -> Result<Self, String> {
        let structs = Struct::all(index);
        Ok(Self { name, index, functions: Function::all(index, &structs)?, structs, fields: FieldTree::all(index) })
    }

    /// The functions that each stand for an entry of their own.
    pub fn entries(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| function.role != Role::Taped)
    }

    /// Whether it is an array, or a struct with one at any depth.
    pub fn has_array(&self, ty: Type) -> bool {
        match ty {
            Type::Struct(id) => self.structs[id].members.iter().any(|member| self.has_array(member.ty)),
            _ => matches!(ty, Type::Array { .. }),
        }
    }
}

impl<'a> Type<'a> {
    fn of(Param { element, kind, .. }: &'a Param) -> Self {
        match *kind {
            ParamKind::Value => Self::Value(element),
            ParamKind::Array { rank, written } => Self::Array { element, rank, written },
        }
    }
}
