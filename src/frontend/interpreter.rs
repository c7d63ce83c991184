//! The state of the interpreter.
//!
//! Invariant: evaluation ends, in bounded memory and stack. Work and allocation go through [`Interpreter::spend`],
//! and recursion through [`Interpreter::nested`].

use std::mem::replace;
use std::rc::Rc;

use ruff_text_size::Ranged;

use super::Files;
use super::budget::Budget;
use super::error::Result;
use super::python::{Imports, Module};
use super::routine::Paths;
use super::scope::{Name, Scope, ScopeKind};
use super::settings::Settings;
use super::staged::{Loop, Output, RegionId, Stage};
use super::value::{Definition, Value};
use crate::diagnostic::{Diagnostic, Sources, Span};
use crate::ir::Loc;

/// CPython's own limit.
const MAX_CALLS: usize = 1000;
const MAX_NESTING: usize = 20_000;

/// The rules that statements follow. Expressions mean nearly the same in all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Assignment binds a name, and control flow happens now.
    Python,
    /// As [`Self::Python`], but control flow that depends on the run is emitted.
    Routine,
    /// Assignment stores to a variable, and control flow is emitted unless it is marked `qd.static`.
    Kernel,
}

/// One running module, class body or call.
pub struct Frame {
    pub module: Rc<Module>,
    pub scope: Rc<Scope>,
    pub dialect: Dialect,
    pub call: Option<Call>,
    /// The call that the instructions emitted from here are inlined into.
    pub inlined_at: Option<Loc>,
    /// The loops of the kernel dialect that are open, innermost last.
    pub loops: Vec<Loop>,
    /// In the routine dialect, the ways in which control may have got here.
    pub paths: Paths,
    /// And how many of its loops are open.
    pub routine_loops: usize,
    /// The names declared `global` or `nonlocal`, and where they live.
    pub outer_names: Vec<(Name, Rc<Scope>)>,
}

pub struct Call {
    pub definition: Rc<Definition>,
    pub site: Option<Span>,
    /// The region that was open on entry, which is the only one that can return.
    pub region: Option<RegionId>,
}

impl Frame {
    pub fn new(module: Rc<Module>, scope: Rc<Scope>) -> Self {
        let (loops, paths, routine_loops, outer_names) = Default::default();
        Self {
            module,
            scope,
            dialect: Dialect::Python,
            call: None,
            inlined_at: None,
            loops,
            paths,
            routine_loops,
            outer_names,
        }
    }
}

pub struct Interpreter<'a> {
    pub files: &'a dyn Files,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    pub imports: Imports,
    pub settings: Settings,
    pub output: Output,
    pub stage: Stage,
    pub frame: Frame,
    /// Outermost first.
    callers: Vec<Frame>,
    /// The innermost piece of the user's source that is being evaluated. It never points into `stdlib/`.
    pub span: Option<Span>,
    /// Whether a failure must abandon more than its own statement, as it must inside a loop or a `try`.
    pub is_all_or_nothing: bool,
    pub budget: Budget,
    nesting: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(files: &'a dyn Files, sources: Sources) -> Self {
        let imports = Imports::default();
        let natives = imports.natives();
        Self {
            files,
            sources,
            diagnostics: Vec::new(),
            imports,
            settings: Settings::default(),
            output: Output::default(),
            stage: Stage::default(),
            frame: Frame::new(natives.clone(), natives.scope.clone()),
            callers: Vec::new(),
            span: None,
            is_all_or_nothing: false,
            budget: Budget::new(),
            nesting: 0,
        }
    }

    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::once(&self.frame).chain(self.callers.iter().rev())
    }

    /// Takes one step, one level deeper.
    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(1)?;
        if self.nesting == MAX_NESTING {
            return self.fail("budget", "this is nested too deeply to evaluate");
        }
        self.nesting += 1;
        let result = run(self);
        self.nesting -= 1;
        result
    }

    /// Attributes the errors and the instructions of `run` to `node`, which is in the current frame's source.
    pub fn at<T>(&mut self, node: &impl Ranged, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.span;
        self.span = self.frame.module.span(node).or(outer);
        let result = self.nested(run);
        self.span = outer;
        result
    }

    pub fn in_frame<T>(&mut self, frame: Frame, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.callers.len() >= MAX_CALLS {
            return self.runaway_recursion();
        }
        self.spend_on_object()?;
        let caller = replace(&mut self.frame, frame);
        self.callers.push(caller);
        let result = self.nested(run);
        self.frame = self.callers.pop().expect("it was pushed above");
        result
    }

    pub fn in_scope<T>(&mut self, kind: ScopeKind, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let inner = self.frame.scope.child(kind);
        let outer = replace(&mut self.frame.scope, inner);
        let result = run(self);
        self.frame.scope = outer;
        result
    }

    /// Runs code at the top level of `module` as Python would have on import, whatever led here.
    pub fn at_import_time<T>(&mut self, frame: Frame, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let stage = std::mem::take(&mut self.stage);
        let was_all_or_nothing = replace(&mut self.is_all_or_nothing, false);
        let result = self.in_frame(frame, run);
        self.stage = stage;
        self.is_all_or_nothing = was_all_or_nothing;
        result
    }

    /// A name that `stdlib/` defines.
    pub fn stdlib(&mut self, module: &str, name: &str) -> Result<Value> {
        let module = self.import(module)?;
        self.attribute(&Value::Module(module), name)
    }

    fn runaway_recursion<T>(&self) -> Result<T> {
        let help = match self.frame.dialect {
            Dialect::Kernel => {
                "funcs are inlined, so only a `qd.static` test of a `qd.template()` parameter can end a recursion; \
                 otherwise write a loop"
            }
            Dialect::Routine => {
                "a routine's calls are inlined, so only a known test can end a recursion; otherwise write a loop"
            }
            Dialect::Python => "check the test that should end it",
        };
        self.fail_with("recursion", format!("this recursion has not ended after {MAX_CALLS} calls"), help)
    }
}
