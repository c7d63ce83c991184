//! The types that cross the boundary between a host program and its kernels.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Scalar;

/// A scalar, a vector or a row-major matrix: an argument, a result, or one element of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element {
    pub scalar: Scalar,
    /// `[]`, `[n]` or `[rows, columns]`.
    pub shape: Vec<u32>,
}

impl Element {
    /// How many scalars it holds.
    pub fn width(&self) -> usize {
        self.shape.iter().map(|&extent| extent as usize).product()
    }
}

impl From<Scalar> for Element {
    fn from(scalar: Scalar) -> Self {
        Self { scalar, shape: Vec::new() }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape[..] {
            [n] => write!(f, "vector({n}, {})", self.scalar),
            [rows, columns] => write!(f, "matrix({rows}, {columns}, {})", self.scalar),
            _ => self.scalar.fmt(f),
        }
    }
}

/// How a host program calls an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    /// The docstring, or nothing.
    pub doc: String,
    /// The parameters as the source has them.
    pub declared: Vec<Declared>,
    /// What a call passes. A dataclass or a struct is one for each member that is used, named `outer.member`.
    pub params: Vec<Param>,
    pub returns: Returns,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    pub name: String,
    /// A number, or lists of them, as Python writes it. Only a routine's parameter has one.
    pub default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub element: Element,
    pub kind: ParamKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParamKind {
    /// One element, by value.
    Value,
    /// A dense row-major array of elements, by reference. `rank` does not count the element's own axes.
    Array { rank: u8, written: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Returns {
    Nothing,
    One(Element),
    Tuple(Vec<Element>),
    /// The name of each member, with dots if it is nested, and its type.
    Struct(Vec<String>, Vec<Element>),
}

impl Returns {
    pub fn elements(&self) -> &[Element] {
        match self {
            Self::Nothing => &[],
            Self::One(element) => std::slice::from_ref(element),
            Self::Tuple(elements) | Self::Struct(_, elements) => elements,
        }
    }
}

/// A struct or a dataclass of the source. It is for bindings: a loader needs none of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Struct {
    /// Others may have the same.
    pub name: String,
    /// Those whose types are concrete, used or not, in the source's order.
    pub members: Vec<(String, Member)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Member {
    Value(Element),
    Array {
        element: Element,
        rank: u8,
    },
    /// One that is earlier in `Index::structs`.
    Struct(u32),
}

/// A dense row-major array that the loader allocates, fills with zeros and keeps between launches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Unique in its bundle. Each member of a field of structs is a field named `outer.member`.
    pub name: String,
    /// Whether the source exports it. Other fields are the private state of its kernels.
    pub exported: bool,
    pub element: Element,
    /// Its shape while every extent has its default.
    pub shape: Vec<u32>,
    /// For each axis, the one of `Index::formulas` that gives its length at load, unless that is fixed.
    pub formulas: Vec<Option<u32>>,
    /// For each axis, the index that the source gives to its first element.
    pub offset: Vec<i32>,
}
