//! Splits a value into what is known now and the numbers and buffers that are not.
//!
//! A kernel is specialised on the patterns of its arguments. A routine's variable has one pattern where paths meet.
//!
//! Invariant: [`Interpreter::scatter`] and [`Interpreter::gather`] visit a pattern's leaves in the same order.

use std::cell::RefCell;
use std::rc::Rc;

use super::error::Result;
use super::interpreter::Interpreter;
use super::scope::Name;
use super::staged::{ArrayType, RegionId, Shape};
use super::value::{Class, List, Value};
use crate::ir::{self, Const, Scalar, Type};

pub type Members = Vec<(Name, Value)>;

#[derive(Clone)]
pub enum Pattern {
    /// The value itself, which needs no carrying.
    Known(Value),
    Leaf(Leaf),
    /// The parts of a tuple or a list have no names.
    Group(Group, Vec<(Name, Pattern)>),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Leaf {
    Numbers(Scalar, Shape),
    Array(ArrayType),
}

#[derive(Clone)]
pub enum Group {
    Tuple,
    List,
    Object(Rc<Class>),
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(a), Self::Object(b)) => Rc::ptr_eq(a, b),
            _ => matches!((self, other), (Self::Tuple, Self::Tuple) | (Self::List, Self::List)),
        }
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => a.is_same_as(b),
            (Self::Leaf(a), Self::Leaf(b)) => a == b,
            (Self::Group(a, a_parts), Self::Group(b, b_parts)) => a == b && a_parts == b_parts,
            _ => false,
        }
    }
}

impl Leaf {
    /// As parameters of a function.
    pub fn types(&self) -> Vec<Type> {
        match self {
            Self::Numbers(scalar, shape) => vec![Type::of(*scalar); shape.width()],
            Self::Array(array) => vec![array.buffer(); array.buffer_count()],
        }
    }
}

impl Pattern {
    /// Each leaf with its path, which starts with `root` and has a dot ahead of each member.
    pub fn leaves(&self, root: &str) -> Vec<(String, Leaf)> {
        match self {
            Self::Known(_) => Vec::new(),
            Self::Leaf(leaf) => vec![(root.to_owned(), leaf.clone())],
            Self::Group(_, parts) => {
                parts.iter().flat_map(|(name, part)| part.leaves(&format!("{root}.{name}"))).collect()
            }
        }
    }
}

impl Value {
    /// Whether no code can tell the two apart.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let are_same = |a: &[Self], b: &[Self]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same_as(b));
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => (a.value, a.region) == (b.value, b.region),
            (Self::Tuple(a), Self::Tuple(b)) => Rc::ptr_eq(a, b) || are_same(a, b),
            (Self::Matrix(a), Self::Matrix(b)) => a.shape == b.shape && are_same(&a.entries, &b.entries),
            (Self::Method(a), Self::Method(b)) => Rc::ptr_eq(&a.function, &b.function) && a.receiver.is(&b.receiver),
            (Self::Poison(a), Self::Poison(b)) => a == b,
            (Self::Place(a), Self::Place(b)) => Rc::ptr_eq(a, b),
            (Self::Deferred(a), Self::Deferred(b)) => Rc::ptr_eq(a, b),
            (Self::Slice(a), Self::Slice(b)) => are_same(&**a, &**b),
            _ => self.is(other),
        }
    }

    /// The parts of a tuple, a list or an object, and the region that may change them.
    pub fn parts(&self) -> Option<(Group, Members, Option<RegionId>)> {
        let unnamed = |items: &[Self]| items.iter().map(|item| ("", item.clone())).collect();
        match self {
            Self::Tuple(items) => Some((Group::Tuple, unnamed(items), Some(RegionId::NOWHERE))),
            Self::List(list) => Some((Group::List, unnamed(&list.items.borrow()), list.region.get())),
            Self::Instance(it) if it.base.is_none() => {
                Some((Group::Object(it.class.clone()), it.attributes.pairs(), it.attributes.region.get()))
            }
            _ => None,
        }
    }

    /// Forbids changes to a list or an object that a kernel or a routine has made.
    pub fn freeze(&self) {
        let region = match self {
            Self::List(list) => &list.region,
            Self::Instance(instance) => &instance.attributes.region,
            _ => return,
        };
        region.set(region.get().and(Some(RegionId::NOWHERE)));
    }
}

impl Interpreter<'_> {
    /// Visits each leaf of `pattern` with its part of `value`, if there is a value.
    pub fn scatter(
        &mut self,
        pattern: &Pattern,
        value: Option<&Value>,
        visit: &mut impl FnMut(&mut Self, &Leaf, Option<&Value>) -> Result<()>,
    ) -> Result<()> {
        let patterns = match pattern {
            Pattern::Known(_) => return Ok(()),
            Pattern::Leaf(leaf) => return visit(self, leaf, value),
            Pattern::Group(_, patterns) => patterns,
        };
        let parts = value.and_then(Value::parts).map(|(_, parts, _)| parts).unwrap_or_default();
        patterns.iter().enumerate().try_for_each(|(position, (name, pattern))| {
            let part =
                parts.get(position).filter(|part| part.0 == *name).or_else(|| parts.iter().find(|it| it.0 == *name));
            self.scatter(pattern, part.map(|(_, part)| part), visit)
        })
    }

    /// The value that has `pattern`, with what `make` gives for each leaf. It is a copy, and so cannot be changed.
    pub fn gather(
        &mut self,
        pattern: &Pattern,
        make: &mut dyn FnMut(&mut Self, &Leaf) -> Result<Value>,
    ) -> Result<Value> {
        let (group, patterns) = match pattern {
            Pattern::Known(value) => return Ok(value.clone()),
            Pattern::Leaf(leaf) => return make(self, leaf),
            Pattern::Group(group, patterns) => (group, patterns),
        };
        let parts = patterns.iter().map(|(name, pattern)| Ok((*name, self.gather(pattern, make)?)));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let items = || parts.iter().map(|(_, part)| part.clone());
        Ok(match group {
            Group::Tuple => Value::tuple(items()),
            Group::List => Value::List(Rc::new(List {
                items: RefCell::new(items().collect()),
                region: Some(RegionId::NOWHERE).into(),
            })),
            Group::Object(class) => Value::object(class, parts, RegionId::NOWHERE),
        })
    }

    /// Takes the value that has `pattern` from the front of `values`, which are of the types that its leaves give.
    pub fn unpack(&mut self, pattern: &Pattern, values: &mut &[ir::Value]) -> Result<Value> {
        self.gather(pattern, &mut |this, leaf| {
            let own = values.split_off(..leaf.types().len()).expect("each leaf has its values");
            match leaf {
                Leaf::Numbers(_, shape) => Ok(this.numbers(*shape, own)),
                Leaf::Array(ty) => this.array_in(ty.clone(), own),
            }
        })
    }

    pub fn numbers(&mut self, shape: Shape, values: &[ir::Value]) -> Value {
        Value::shaped(shape, values.iter().map(|&value| Value::Number(self.number(value))).collect())
    }

    /// `pattern` has no arrays.
    pub fn zeros(&mut self, pattern: &Pattern) -> Result<Value> {
        let types = pattern.leaves("").into_iter().flat_map(|(_, leaf)| leaf.types());
        let zeros: Vec<_> = types.map(|ty| self.b().constant(Const::int(ty.scalar(), 0))).collect();
        self.unpack(pattern, &mut &zeros[..])
    }
}
