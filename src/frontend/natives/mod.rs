//! The module `_qdc`: the few functions that `stdlib/` cannot write for itself.
//!
//! Invariant: a native takes positional arguments only, and checks them, because any source may import it.

mod array;
mod autodiff;
mod graph;
mod kernel;
mod python;
mod recorded;
mod simt;

use std::ops::RangeInclusive;

use super::error::Result;
use super::interpreter::Interpreter;
use super::value::Value;

type Run = fn(&mut Interpreter, &[Value]) -> Result<Value>;

pub struct Native {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    /// Whether variables and array elements reach it as places.
    pub takes_references: bool,
    pub run: Run,
}

impl Native {
    const fn new(name: &'static str, arity: usize, run: Run) -> Self {
        Self { name, arity: arity..=arity, takes_references: false, run }
    }

    const fn variadic(mut self) -> Self {
        self.arity = *self.arity.start()..=usize::MAX;
        self
    }

    const fn by_reference(mut self) -> Self {
        self.takes_references = true;
        self
    }

    /// Whether it is `qd.static`, whose arguments are evaluated by Python's rules.
    pub fn is_static(&self) -> bool {
        self.name == "static"
    }
}

pub fn all() -> impl Iterator<Item = &'static Native> {
    [
        python::NATIVES,
        kernel::NATIVES,
        array::NATIVES,
        autodiff::NATIVES,
        simt::NATIVES,
        graph::NATIVES,
        recorded::NATIVES,
    ]
    .into_iter()
    .flatten()
}
