//! Tuples, lists, strings and dicts: their items, their lengths and iteration over them.
//!
//! Iteration is eager: anything iterable gives all its items at once.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::Expr;

use crate::frontend::error::{Result, counted};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::scope::Namespace;
use crate::frontend::value::{Dict, List, Value};
use crate::ir::Scalar;

/// A dict's key. Values that are equal have equal keys.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    None,
    Int(i128),
    Float(u64),
    Str(Rc<str>),
    Dtype(Scalar),
    Tuple(Vec<Key>),
    Identity(*const ()),
}

impl Interpreter<'_> {
    pub fn list(&self, items: Vec<Value>) -> Value {
        Value::List(self.new_list(items))
    }

    pub fn new_list(&self, items: Vec<Value>) -> Rc<List> {
        Rc::new(List { items: RefCell::new(items), region: self.stage.region().into() })
    }

    pub fn new_dict(&self) -> Rc<Dict> {
        Rc::new(Dict { region: self.stage.region(), ..Dict::default() })
    }

    /// A dict of what `names` hold now.
    pub fn names_as_dict(&mut self, names: &Namespace) -> Result<Value> {
        let (dict, pairs) = (self.new_dict(), names.pairs());
        self.spend(pairs.len())?;
        pairs.into_iter().try_for_each(|(name, held)| self.insert(&dict, Value::str(name), held))?;
        Ok(Value::Dict(dict))
    }

    /// The items of `iterable`, each ready for use.
    pub fn iterate(&mut self, iterable: &Value) -> Result<Vec<Value>> {
        self.items(iterable)?.into_iter().map(|item| self.read(item)).collect()
    }

    /// The items of `iterable`, to be kept or passed on: some may be poison.
    pub fn items(&mut self, iterable: &Value) -> Result<Vec<Value>> {
        let items = match self.unless_overridden(iterable, "__iter__") {
            Value::Tuple(items) => self.spend(items.len()).map(|()| items.to_vec()),
            Value::List(list) => self.spend(list.items.borrow().len()).map(|()| list.items.borrow().clone()),
            Value::Dict(dict) => {
                let entries = dict.entries.borrow();
                self.spend(entries.len()).map(|()| entries.values().map(|(key, _)| key.clone()).collect())
            }
            Value::Str(text) => text.chars().map(|it| self.spend(1).map(|()| Value::str(it.to_string()))).collect(),
            Value::Matrix(matrix) => self.spend(matrix.shape.width()).map(|()| matrix.rows()),
            _ => match self.call_special(iterable, "__iter__", [].into())? {
                Some(items) => return self.nested(|this| this.items(&items)),
                None => return self.expected("something to iterate over", iterable),
            },
        }?;
        items.into_iter().map(|item| if item.is_place() { self.read(item) } else { Ok(item) }).collect()
    }

    /// The keys and items of a dict. The items may be poison.
    pub fn pairs(&mut self, dict: &Value) -> Result<Vec<(Value, Value)>> {
        let Value::Dict(dict) = dict.plain() else {
            // A live view, such as `__dict__`, can give a copy of what it shows.
            return match self.call_special(dict, "_snapshot", [].into())? {
                Some(snapshot) => self.nested(|this| this.pairs(&snapshot)),
                None => self.expected("a dict", dict),
            };
        };
        self.spend(dict.entries.borrow().len())?;
        Ok(dict.entries.borrow().values().cloned().collect())
    }

    pub fn length(&mut self, value: &Value) -> Result<Value> {
        Ok(Value::count(match self.unless_overridden(value, "__len__") {
            Value::Tuple(items) => items.len(),
            Value::List(list) => list.items.borrow().len(),
            Value::Dict(dict) => dict.entries.borrow().len(),
            Value::Str(text) => self.spend_on_scan(text).map(|()| text.chars().count())?,
            Value::Matrix(matrix) => matrix.shape.extents()[0],
            _ => match self.call_special(value, "__len__", [].into())? {
                Some(length) => return Ok(length),
                None => return self.expected("something with a length", value),
            },
        }))
    }

    /// `object[index]`, which is a place if it can be assigned to in a kernel. `source` is the text of `object`.
    pub fn item(&mut self, object: &Value, index: &Value, source: &'static Expr) -> Result<Value> {
        if let Some(element) = self.struct_element(object, index, source)? {
            return Ok(element);
        }
        let (whole, object) = (object, self.unless_overridden(object, "__getitem__"));
        let held = match (object, index) {
            (Value::Array(array), _) => return self.array_element(array, index, source),
            (Value::Matrix(_) | Value::Place(_), _) => return self.matrix_item(object, index),
            (_, Value::Str(name)) if let Some(member) = object.as_struct().and_then(|it| it.attributes.get(name)) => {
                member
            }
            (Value::Tuple(_) | Value::List(_) | Value::Str(_), Value::Slice(slice)) => {
                let items = self.items(object)?;
                let chosen = self.slice_positions(slice, items.len())?.into_iter().map(|at| items[at].clone());
                return self.sequence_like(object, chosen.collect());
            }
            (Value::Tuple(_) | Value::List(_), Value::Number(_)) if self.stage.is_routine() => {
                return self.item_at_run_time(object, index);
            }
            (Value::Tuple(items), _) => items[self.position(index, items.len())?].clone(),
            (Value::List(list), _) => {
                let position = self.position(index, list.items.borrow().len())?;
                list.items.borrow()[position].clone()
            }
            (Value::Str(_), _) => {
                return self.items(object).and_then(|all| self.item(&Value::tuple(all), index, source));
            }
            (Value::Dict(dict), _) => match self.key(index).map(|key| dict.entries.borrow().get(&key).cloned())? {
                Some((_, item)) => item,
                None => match self.call_special(whole, "__missing__", [index.clone()].into())? {
                    Some(item) => item,
                    None => return self.missing_key(index),
                },
            },
            (Value::Class(class), _) if class.member("__class_getitem__").is_some() => {
                let method = self.attribute(object, "__class_getitem__")?;
                self.call(&method, [index.clone()].into())?
            }
            _ => match self.call_special(object, "__getitem__", [index.clone()].into())? {
                Some(item) => item,
                None => return self.expected("something to index", object),
            },
        };
        self.resolve(held, None)
    }

    pub(super) fn missing_key<T>(&mut self, key: &Value) -> Result<T> {
        self.repr(key).and_then(|key| self.fail("index", format!("there is no key {key}")))
    }

    pub fn key(&mut self, value: &Value) -> Result<Key> {
        let value = self.unless_overridden(value, "__eq__");
        Ok(match value {
            Value::None => Key::None,
            Value::Bool(value) => Key::Int((*value).into()),
            Value::Int(value) => Key::Int(*value),
            Value::Float(value) if *value == *value as i128 as f64 => Key::Int(*value as i128),
            Value::Float(value) => Key::Float(value.to_bits()),
            Value::Str(text) => self.spend_on_scan(text).map(|()| Key::Str(text.clone()))?,
            Value::Dtype(scalar) => Key::Dtype(*scalar),
            Value::Tuple(items) => {
                Key::Tuple(items.iter().map(|item| self.nested(|this| this.key(item))).try_collect()?)
            }
            Value::Number(_) | Value::Formula(_) => return self.not_known(value, "a dict's key"),
            Value::Array(array) if !array.belongs_to_module() => return self.not_static("a dict's key"),
            Value::Instance(instance) if instance.class.member("__eq__").is_some() => {
                // A class of `stdlib/` can name a value that is equal to others just when its instance is.
                match self.call_special(value, "_as_key", [].into())? {
                    Some(proxy) => self.nested(|this| this.key(&proxy))?,
                    None => return self.unsupported("keys that define `__eq__`"),
                }
            }
            _ => match value.address() {
                Some(address) if !matches!(value, Value::List(_) | Value::Dict(_)) => Key::Identity(address),
                _ => return self.expected("something that can be a key", value),
            },
        })
    }

    /// A tuple, a list or a string, whichever `model` is.
    pub fn sequence_like(&mut self, model: &Value, items: Vec<Value>) -> Result<Value> {
        Ok(match model {
            Value::List(_) => self.list(items),
            Value::Str(_) => Value::str(items.iter().map(|item| self.text(item)).collect::<Result<String>>()?),
            _ => Value::tuple(items),
        })
    }

    /// A whole number that must be known now, in the role of `what`.
    pub fn known_int(&self, value: &Value, what: &str) -> Result<i128> {
        match value.as_int() {
            Some(value) => Ok(value),
            None if value.is_run_time() => self.not_known(value, what),
            None => self.expected(&format!("an integer as {what}"), value),
        }
    }

    pub(super) fn position(&self, index: &Value, length: usize) -> Result<usize> {
        let index = self.known_int(index, "an index into a list or a tuple")?;
        match usize::try_from(if index < 0 { index + length as i128 } else { index }) {
            Ok(position) if position < length => Ok(position),
            _ => self.fail("index", format!("the index {index} is outside {}", counted(length, "item", "items"))),
        }
    }

    pub fn slice_positions(&self, [start, stop, step]: &[Value; 3], length: usize) -> Result<Vec<usize>> {
        let part = |value: &Value| match value {
            Value::None => Ok(None),
            _ => self.known_int(value, "a slice's bound").map(Some),
        };
        let (length, step) = (length as i128, part(step)?.unwrap_or(1));
        let (first, end) = match step {
            0 => return self.fail("value", "a slice's step cannot be zero"),
            1.. => (0, length),
            _ => (length - 1, -1),
        };
        let clamp =
            |bound: i128| (if bound < 0 { bound + length } else { bound }).clamp(first.min(end), first.max(end));
        let (start, stop) = (part(start)?.map_or(first, clamp), part(stop)?.map_or(end, clamp));
        let positions = std::iter::successors(Some(start), |position| position.checked_add(step));
        Ok(positions.take_while(|&at| if step > 0 { at < stop } else { at > stop }).map(|at| at as usize).collect())
    }
}
