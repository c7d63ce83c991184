//! Functions that `yield`.
//!
//! A generator runs to its end when it is called, and gives an iterator over what it yielded.

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::syntax::Survey;
use crate::frontend::value::{Definition, Value};

/// Where a running generator keeps its items. No variable can have this name.
const YIELDED: &str = "<yielded>";

impl Definition {
    pub fn is_generator(&self) -> bool {
        *self.is_generator.get_or_init(|| Survey::of(self.syntax.body()).yields)
    }
}

impl Interpreter<'_> {
    pub fn run_generator(&mut self, definition: &Definition) -> Result<Value> {
        let yielded = self.list(Vec::new());
        self.frame.scope.names.set(YIELDED, yielded.clone());
        // Abandoning one statement would drop its items in silence.
        self.ahead_of_time(|this| this.all_or_nothing(|this| this.run_body(definition.syntax)))?;
        let iter = self.stdlib("builtins", "iter")?;
        self.call(&iter, [yielded].into())
    }

    /// Runs what Python would put off until its items are read. In a routine, that must make no difference.
    pub(super) fn ahead_of_time<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.stage.is_routine() || self.frame.module.is_stdlib {
            return run(self);
        }
        let start = self.b().emitted().len();
        let items = run(self)?;
        if self.emitted_effects(start) {
            let message = "qdc does not support a generator that launches, prints or uses elements in a routine";
            return self.fail_with("unsupported", message, "write a loop, or a list comprehension in `[...]`");
        }
        Ok(items)
    }

    /// Whether `callee` reads all of its first argument at once, so that a generator can stand there.
    pub(super) fn reads_to_the_end(&mut self, callee: &Value) -> bool {
        let readers = ["list", "max", "min", "sorted", "sum", "tuple"];
        readers.iter().any(|name| self.stdlib("builtins", name).is_ok_and(|reader| reader.is(callee)))
    }

    /// `yield` or `yield from`, as a statement: nothing can be sent to a generator.
    pub fn yield_items(&mut self, items: Vec<Value>) -> Result<()> {
        let Some(Value::List(yielded)) = self.frame.scope.names.get(YIELDED) else {
            return self.unsupported("`yield` here");
        };
        let end = yielded.items.borrow().len();
        self.splice(&yielded, end..end, items)
    }
}
