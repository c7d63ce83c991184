//! What one call knows at some point: its variables, and the ways in which control may have got there.
//!
//! Invariant: the IR cannot leave a region early, so `break`, `continue` and `return` only set a variable. What follows
//! them is guarded by it.

use indexmap::IndexMap;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::scope::Name;
use crate::frontend::staged::Text;
use crate::frontend::value::Value;

// No variable of the source has a name that starts like these.
pub const STATUS: Name = "<status>";
pub const RESULT: Name = "<result>";
/// Holds the value of a conditional expression, until its arms have met. It is a variable like the source's.
pub const CHOICE: Name = "(choice)";
/// Starts the tuple that a name holds if it is bound on only some paths. Whether it is, and its value, follow.
const PERHAPS: &str = "<perhaps>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    Continued,
    Broken,
    /// The innermost loop has ended by itself.
    Exhausted,
    Returned,
}

impl Status {
    const ALL: [Self; 5] = [Self::Running, Self::Continued, Self::Broken, Self::Exhausted, Self::Returned];

    pub fn code(self) -> Value {
        Value::Int(self as i128)
    }
}

/// The statuses that a call may have. It has none after a `raise`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Paths(u8);

impl Default for Paths {
    fn default() -> Self {
        Self::only(Status::Running)
    }
}

impl Paths {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn only(status: Status) -> Self {
        Self(1 << status as u8)
    }

    pub(super) fn has(self, status: Status) -> bool {
        self.0 & Self::only(status).0 != 0
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn without(self, status: Status) -> Self {
        Self(self.0 & !Self::only(status).0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Value(Name),
    IsBound(Name),
}

#[derive(Clone)]
pub struct State {
    pub values: IndexMap<Key, Value>,
    pub paths: Paths,
}

impl State {
    /// What `key` holds, unless nothing can go on to read it.
    pub fn get(&self, key: Key) -> Option<Value> {
        let is_over = self.paths.without(Status::Returned) == Paths::NONE;
        match key {
            _ if self.paths == Paths::NONE => None,
            Key::Value(name) if is_hidden(name) => self.values.get(&key).cloned(),
            _ if is_over => None,
            Key::Value(_) => self.values.get(&key).cloned(),
            Key::IsBound(_) => Some(self.values.get(&key).cloned().unwrap_or(Value::Bool(false))),
        }
    }
}

fn is_hidden(name: Name) -> bool {
    name.starts_with('<')
}

/// Whether it is bound, and its value.
fn as_perhaps(held: &Value) -> Option<(&Value, &Value)> {
    match held {
        Value::Tuple(items) if let [Value::Str(tag), is_bound, value] = &**items => {
            (&**tag == PERHAPS).then_some((is_bound, value))
        }
        _ => None,
    }
}

impl Interpreter<'_> {
    pub(super) fn state(&self) -> State {
        let mut values = IndexMap::new();
        for (name, held) in self.frame.scope.names.pairs() {
            let (is_bound, value) = as_perhaps(&held).unwrap_or((&Value::Bool(true), &held));
            values.insert(Key::Value(name), value.clone());
            values.extend((!is_hidden(name)).then(|| (Key::IsBound(name), is_bound.clone())));
        }
        State { values, paths: self.frame.paths }
    }

    pub(super) fn install(&mut self, State { values, paths }: &State) {
        let names = &self.frame.scope.names;
        names.clear();
        for (&key, value) in values {
            let Key::Value(name) = key else { continue };
            match values.get(&Key::IsBound(name)) {
                None | Some(Value::Bool(true)) => names.set(name, value.clone()),
                Some(Value::Bool(false)) => {}
                Some(is_bound) => names.set(name, Value::tuple([Value::str(PERHAPS), is_bound.clone(), value.clone()])),
            }
        }
        self.set_paths(*paths);
    }

    pub(super) fn set_paths(&mut self, paths: Paths) {
        self.frame.paths = paths;
        if let Some(status) = Status::ALL.into_iter().find(|&status| paths == Paths::only(status)) {
            self.frame.scope.names.set(STATUS, status.code());
        }
    }

    pub(super) fn set_status(&mut self, status: Status) {
        self.set_paths(Paths::only(status));
    }

    /// The value that `name` holds. If it is bound on only some paths, the others fail here.
    pub fn require_bound(&mut self, name: Name, held: Value) -> Result<Value> {
        let Some((is_bound, value)) = as_perhaps(&held) else { return Ok(held) };
        let is_bound = self.condition(is_bound)?;
        self.require(is_bound, |_| {
            Ok(Text::from(&*format!("UnboundLocalError: `{name}` has not been given a value")))
        })?;
        Ok(value.clone())
    }
}
