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
        self.all_or_nothing(|this| this.run_body(definition.syntax))?;
        let iter = self.stdlib("builtins", "iter")?;
        self.call(&iter, [yielded].into())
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
