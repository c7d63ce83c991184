//! Lowers the funcs that stand in for the ops that no back end implements.

use std::cell::RefCell;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::Files;
use super::budget::Budget;
use super::interpreter::Interpreter;
use super::python::Arguments;
use super::value::Value;
use crate::diagnostic::Sources;
use crate::ir::{Function, FunctionKind, Scalar, ScalarOp, Type};

/// The func of `quadrants._library` that implements `op` on operands of type `scalar`. It uses no field, no call and
/// no location.
pub fn library_function(op: ScalarOp, scalar: Scalar) -> Function {
    // Tasks are compiled one by one, and evaluating the module for each would take longer than the rest.
    thread_local! {
        static INTERPRETER: RefCell<Interpreter<'static>> = RefCell::new(Interpreter::new(&NoFiles, Sources::default()));
        static LOWERED: RefCell<FxHashMap<(ScalarOp, Scalar), Function>> = RefCell::default();
    }
    let lower = || INTERPRETER.with_borrow_mut(|interpreter| lower(interpreter, op, scalar));
    LOWERED.with_borrow_mut(|lowered| lowered.entry((op, scalar)).or_insert_with(lower).clone())
}

fn lower(interpreter: &mut Interpreter, op: ScalarOp, scalar: Scalar) -> Function {
    // What the thread has allocated since the last call is not the library's.
    interpreter.budget = Budget::new();
    let (name, params) = (format!("{}_{scalar}", op.name()), vec![Type::of(scalar); op.arity()]);
    let function = interpreter.emit_function(&name, FunctionKind::Func, &params, |this, operands| {
        let func = this.stdlib("quadrants._library", op.name())?;
        let positional = operands.iter().map(|&operand| Value::Number(this.number(operand))).collect();
        let result = this.call(&func, Arguments { positional, keywords: Vec::new() })?;
        this.operands_as(&result, scalar)
    });
    function.unwrap_or_else(|error| panic!("`{name}` of the library does not compile: {}", error.message))
}

struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn is_folder(&self, _: &Path) -> bool {
        false
    }
}
