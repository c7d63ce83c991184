//! Structs, and fields of them.
//!
//! Invariant: a struct is an instance whose attributes are its members, so it has no layout and costs nothing. In a
//! variable the members are places; in a field each is an array of its own.

use std::rc::Rc;

use ruff_python_ast::Expr;

use super::RegionId;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::Members;
use crate::frontend::scope::{Name, Namespace};
use crate::frontend::value::{Class, Instance, Value};

/// The attribute in which a field of structs has the class of its elements.
const ELEMENT_CLASS: &str = "_element_class";

impl Class {
    pub fn is_struct(self: &Rc<Self>) -> bool {
        self.member("_struct_members").is_some()
    }

    /// Whether a run-time test can choose between two of its instances, member by member.
    pub fn is_plain_data(self: &Rc<Self>) -> bool {
        self.is_record() || self.member("_is_plain_data").is_some()
    }

    /// Whether it is a struct or a dataclass.
    pub fn is_record(self: &Rc<Self>) -> bool {
        self.is_struct() || self.member("__dataclass_fields__").is_some()
    }
}

impl Value {
    pub fn as_struct(&self) -> Option<&Instance> {
        if let Self::Instance(instance) = self { instance.class.is_struct().then_some(instance) } else { None }
    }

    /// The class of its elements and the field of each member, if it is a field of structs.
    pub fn as_struct_field(&self) -> Option<(Rc<Class>, Members)> {
        let Self::Instance(field) = self else { return None };
        let Self::Class(class) = field.attributes.get(ELEMENT_CLASS)? else { return None };
        Some((class, field.attributes.pairs().into_iter().filter(|&(name, _)| name != ELEMENT_CLASS).collect()))
    }

    /// Whether it is a variable or an array element, of any type.
    pub fn is_place(&self) -> bool {
        match self.as_struct() {
            Some(instance) => instance.attributes.pairs().iter().any(|(_, member)| member.is_place()),
            None => matches!(self, Self::Place(_)),
        }
    }

    /// An object that only code in `region` can change.
    pub fn object(class: &Rc<Class>, members: Members, region: RegionId) -> Self {
        let attributes = Namespace::new(Some(region));
        members.into_iter().for_each(|(name, member)| attributes.set(name, member));
        Self::Instance(Rc::new(Instance { class: class.clone(), attributes, base: None }))
    }
}

impl Interpreter<'_> {
    /// A struct that Python's assignment cannot change, with `map` of each of `members`.
    pub fn map_struct(
        &mut self,
        class: &Rc<Class>,
        members: Vec<(Name, Value)>,
        mut map: impl FnMut(&mut Self, Value) -> Result<Value>,
    ) -> Result<Value> {
        let members = members.into_iter().map(|(name, member)| Ok((name, self.nested(|this| map(this, member))?)));
        Ok(Value::object(class, members.collect::<Result<_>>()?, RegionId::NOWHERE))
    }

    /// `field[index]`, if that is a field of structs.
    pub fn struct_element(&mut self, field: &Value, index: &Value, source: &'static Expr) -> Result<Option<Value>> {
        let element = |(class, members)| self.map_struct(&class, members, |this, it| this.item(&it, index, source));
        field.as_struct_field().map(element).transpose()
    }

    /// `value`, which is a struct with the same members or a dict, as one of `class`.
    pub fn as_struct_of(&mut self, class: &Rc<Class>, value: Value) -> Result<Value> {
        if value.as_struct().is_some_and(|instance| Rc::ptr_eq(&instance.class, class)) {
            return Ok(value);
        }
        let convert = self.stdlib("quadrants._structs", "convert")?;
        self.call(&convert, [Value::Class(class.clone()), value].into())
    }

    /// Stores `value`, which has been read, in a place or in a struct or a tuple of places.
    pub fn store_all(&mut self, target: &Value, value: Value) -> Result<()> {
        match (target, target.as_struct()) {
            (Value::Place(place), _) => self.store(place, &value),
            (_, Some(instance)) => {
                let value = self.as_struct_of(&instance.class, value)?;
                instance.attributes.pairs().into_iter().try_for_each(|(name, target)| {
                    self.attribute(&value, name).and_then(|member| self.store_all(&target, member))
                })
            }
            (Value::Tuple(targets), _) => {
                targets.iter().zip(self.iterate(&value)?).try_for_each(|(target, item)| self.store_all(target, item))
            }
            _ => self.expected("a variable", target),
        }
    }
}
