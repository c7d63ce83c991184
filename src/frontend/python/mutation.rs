//! Changes to lists, dicts, attributes and the names of other scopes.
//!
//! Invariant: every change that running code can observe passes [`Interpreter::check_mutable`] first. Such a change
//! happens once, while compiling, however often the run-time branch or loop around it runs.

use std::ops::Range;
use std::rc::Rc;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::scope::{Name, Namespace, Scope, ScopeKind};
use crate::frontend::staged::RegionId;
use crate::frontend::value::{Dict, List, Value};

impl Interpreter<'_> {
    /// Checks that the code that is running may change `what`, which was made in the region `born`.
    pub fn check_mutable(&self, born: Option<RegionId>, what: &str) -> Result<()> {
        if self.stage.is_routine() && born != self.stage.region() {
            let (reason, help) = match born {
                None => (
                    "it belongs to the module, and is fixed once that is built",
                    "keep what changes from call to call in a field",
                ),
                Some(RegionId::NOWHERE) => {
                    ("it is a copy, or has one", "assign to the array's element, or make a new one")
                }
                Some(_) => (
                    "it was made outside this run-time branch or loop",
                    "keep what changes in variables, or in a field",
                ),
            };
            return self.fail_with("read-only", format!("a routine cannot change {what} here: {reason}"), help);
        }
        if born.is_some() && born != self.stage.region() {
            return self.fail_with(
                "not-static",
                format!("{what} exists only while compiling, so a run-time branch or loop cannot change it"),
                "use `qd.static` in the branch or the loop, or use a vector",
            );
        }
        Ok(())
    }

    pub fn splice(&mut self, list: &List, range: Range<usize>, items: Vec<Value>) -> Result<()> {
        self.check_mutable(list.region.get(), "a list")?;
        self.spend(items.len() + (list.items.borrow().len() - range.end) / 16)?;
        list.items.borrow_mut().splice(range, items);
        Ok(())
    }

    pub fn insert(&mut self, dict: &Dict, key: Value, value: Value) -> Result<()> {
        self.check_mutable(dict.region, "a dict")?;
        self.insert_unchecked(dict, key, value)
    }

    fn insert_unchecked(&mut self, dict: &Dict, key: Value, value: Value) -> Result<()> {
        let hashed = self.key(&key)?;
        dict.entries.borrow_mut().entry(hashed).or_insert((key, Value::None)).1 = value;
        Ok(())
    }

    /// Fills a cache, which is a dict or the attributes of an object. No program can tell when that happens.
    pub fn remember(&mut self, cache: &Value, key: Value, value: Value) -> Result<()> {
        match (cache, cache.namespace()) {
            (Value::Dict(dict), _) => self.insert_unchecked(dict, key, value),
            (_, Some(names)) => self.text(&key).map(|name| names.set(name.leak(), value)),
            _ => self.expected("a dict or an object", cache),
        }
    }

    /// Calls `function` for a value to put in `cache`. If the module owns that, the call is module code, so that an
    /// array which it makes lasts as long as the cache.
    pub fn call_beside(&mut self, cache: &Value, function: &Value) -> Result<Value> {
        let born = match cache {
            Value::Dict(dict) => dict.region,
            _ => cache.namespace().and_then(|names| names.region.get()),
        };
        if born.is_some() || !self.stage.is_routine() {
            return self.call(function, [].into());
        }
        let stage = std::mem::take(&mut self.stage);
        let value = self.statically(|this| this.all_or_nothing(|this| this.call(function, [].into())));
        self.stage = stage;
        value
    }

    /// `object[index] = value`, by Python's rules.
    pub fn set_item(&mut self, object: &Value, index: Value, value: Value) -> Result<()> {
        match (self.unless_overridden(object, "__setitem__"), &index) {
            (Value::Dict(dict), _) => self.insert(dict, index, value),
            (Value::List(list), Value::Slice(_)) => {
                let items = self.items(&value)?;
                self.splice(list, self.run_of(list, &index)?, items)
            }
            (Value::List(list), _) => self.splice(list, self.run_of(list, &index)?, vec![value]),
            (Value::Array(_), _) if !self.stage.is_open() => self.host_effect("writing to a field"),
            (Value::Array(_) | Value::Matrix(_), _) => self.fail_with(
                "read-only",
                format!("only a kernel or a func can assign to part of {}", object.describe()),
                "in a function that kernels call, add `@qd.func`",
            ),
            _ => match self.call_special(object, "__setitem__", [index, value].into())? {
                Some(_) => Ok(()),
                None => self.expected("something whose items can be assigned to", object),
            },
        }
    }

    /// `del object[index]`.
    pub fn delete_item(&mut self, object: &Value, index: Value) -> Result<()> {
        match self.unless_overridden(object, "__delitem__") {
            Value::Dict(dict) => {
                self.check_mutable(dict.region, "a dict")?;
                match self.key(&index).map(|key| dict.entries.borrow_mut().shift_remove_full(&key))? {
                    Some((position, ..)) => self.spend((dict.entries.borrow().len() - position) / 16),
                    None => self.missing_key(&index),
                }
            }
            Value::List(list) => self.splice(list, self.run_of(list, &index)?, Vec::new()),
            _ => match self.call_special(object, "__delitem__", [index].into())? {
                Some(_) => Ok(()),
                None => self.expected("something whose items can be deleted", object),
            },
        }
    }

    /// The consecutive items of `list` that an index or a slice selects.
    fn run_of(&self, list: &List, index: &Value) -> Result<Range<usize>> {
        let length = list.items.borrow().len();
        let Value::Slice(slice) = index else { return self.position(index, length).map(|at| at..at + 1) };
        let [start, _, Value::None | Value::Int(1)] = &**slice else {
            return self.unsupported("changes to a slice that has a step");
        };
        let start = length - self.slice_positions(&[start.clone(), Value::None, Value::None], length)?.len();
        Ok(start..start + self.slice_positions(slice, length)?.len())
    }

    /// `object.name = value`.
    pub fn set_attribute(&mut self, object: &Value, name: Name, value: Value) -> Result<()> {
        if self.class_of(object)?.hook("__setattr__").is_some() {
            return self.call_special(object, "__setattr__", [Value::str(name), value].into()).map(drop);
        }
        self.store_attribute(object, name, value)
    }

    /// `object.__setattr__`.
    pub fn store_attribute(&mut self, object: &Value, name: Name, value: Value) -> Result<()> {
        if let Some(descriptor @ Value::Instance(_)) = self.class_of(object)?.member(name)
            && self.call_special(&descriptor, "__set__", [object.clone(), value.clone()].into())?.is_some()
        {
            return Ok(());
        }
        self.store_own_attribute(object, name, value)
    }

    /// `object.__dict__[name] = value`.
    pub fn store_own_attribute(&mut self, object: &Value, name: Name, value: Value) -> Result<()> {
        let names = self.attributes_to_change(object)?;
        match object {
            _ if matches!(name, "__class__" | "__dict__") => return self.unsupported(&format!("setting `{name}`")),
            Value::Module(module) => module.bind(name, value),
            _ => names.set(name, value),
        }
        Ok(())
    }

    pub fn delete_attribute(&mut self, object: &Value, name: &str) -> Result<()> {
        self.attributes_to_change(object).map(|names| names.remove(name))
    }

    fn attributes_to_change<'v>(&self, object: &'v Value) -> Result<&'v Namespace> {
        let what = match object {
            Value::Class(class) if class.is_stdlib => return self.unsupported("changes to built-in classes"),
            Value::Class(_) => "a class",
            Value::Module(_) => "a module",
            Value::Function(_) => "a function",
            _ => "an object",
        };
        match object.namespace() {
            Some(names) => self.check_mutable(names.region.get(), what).map(|()| names),
            None => self.unsupported(&format!("setting an attribute of {} here", object.describe())),
        }
    }

    /// Binds a name as Python does.
    pub fn bind(&mut self, name: Name, value: Value) -> Result<()> {
        if let Some(scope) = self.outer_scope(name) {
            self.check_mutable(scope.names.region.get(), "a `global` or `nonlocal` name")?;
        }
        self.bind_unchecked(name, value);
        Ok(())
    }

    pub(super) fn bind_unchecked(&self, name: Name, value: Value) {
        // `:=` in a comprehension binds outside it.
        let mut own = self.frame.scope.chain().filter(|scope| !matches!(scope.kind, ScopeKind::Indices));
        match self.outer_scope(name).or_else(|| own.next()) {
            Some(scope) if !matches!(scope.kind, ScopeKind::Module) => scope.names.set(name, value),
            _ => self.frame.module.bind(name, value),
        }
    }

    /// Where `name` lives, if it has been declared `global` or `nonlocal`.
    fn outer_scope(&self, name: Name) -> Option<&Rc<Scope>> {
        self.frame.outer_names.iter().find(|&&(outer, _)| outer == name).map(|(_, scope)| scope)
    }

    /// `del name`.
    pub fn unbind(&mut self, name: Name) -> Result<()> {
        if self.outer_scope(name).is_some() {
            return self.unsupported("`del` of a `global` or `nonlocal` name");
        }
        self.frame.scope.names.remove(name);
        Ok(())
    }
}
