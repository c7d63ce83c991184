//! The entries that differentiate an exported one. Each is a routine with its parameters.
//!
//! Invariant: what goes wrong here is kept with the gradient, and is not reported. The export itself is sound.

use qdc_bundle::{CHECKED, GRAD};

use super::Entry;
use super::error::Result;
use super::interpreter::Interpreter;
use super::pattern::Pattern;
use super::python::Arguments;
use super::routine::Recording;
use super::settings::Checks;
use super::signature::{Callable, Lowered};
use super::value::{Decorator, Value};
use crate::diagnostic::Diagnostic;
use crate::ir::{Derivative, FuncId, FunctionKind, Inst, Op, Shadow};

pub struct Gradient {
    pub demand: Demand,
    /// The adjoint, then in a debug build the checked twins of both.
    pub entries: std::result::Result<Vec<Derived>, Box<Diagnostic>>,
}

/// How much it matters that a gradient can be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    /// The build names it.
    Asked,
    /// A kernel's is expected.
    Expected,
    /// Most routines are never differentiated.
    Incidental,
}

pub struct Derived {
    pub entry: Entry,
    /// Whether it records a tape and unwinds it, and is to be left with only the unwinding.
    pub is_rehearsed: bool,
}

/// An export, once it has been lowered.
pub struct Primal {
    pub callable: Callable,
    pub patterns: Vec<Pattern>,
    pub lowered: Lowered,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// It launches the kernel's `grad`.
    Adjoint,
    Rehearsal {
        is_checked: bool,
    },
    /// It does what the export does, and leaves digests.
    Witness,
}

impl Interpreter<'_> {
    /// An export has one if it launches anything on storage that has gradients.
    pub fn gradient(&mut self, name: &str, primal: &Primal, is_asked: bool) -> Option<Gradient> {
        let function = &primal.callable.function;
        if !is_asked && function.attributes.get("_is_without_gradient").is_some() {
            return None;
        }
        let is_plain_kernel = function.decorator == Some(Decorator::Kernel) && !function.is_hidden_from_autodiff();
        let demand = match () {
            () if is_asked => Demand::Asked,
            () if is_plain_kernel => Demand::Expected,
            () => Demand::Incidental,
        };
        if !self.uses_gradients(primal.lowered.function) {
            let error =
                self.error("no-gradient", format!("`{name}` has no gradient: it uses no array that has a `grad`"));
            return is_asked
                .then(|| Gradient { demand, entries: Err(error.help("declare one with `needs_grad=True`").into()) });
        }

        let unchecked = if is_plain_kernel { Form::Adjoint } else { Form::Rehearsal { is_checked: false } };
        let mut forms = vec![(format!("{name}{GRAD}"), unchecked)];
        if self.settings.checks == Checks::All {
            forms.push((format!("{name}{CHECKED}"), Form::Witness));
            forms.push((format!("{name}{GRAD}{CHECKED}"), Form::Rehearsal { is_checked: true }));
        }
        // No line of the source calls these.
        self.span = None;
        let reported = self.diagnostics.len();
        let entries = forms.into_iter().map(|(name, form)| self.derived(&name, form, primal)).collect();
        // Only a function that replaces a gradient can have errors that the export has not shown.
        let first = self.diagnostics.extract_if(reported.., |it| it.is_error()).collect::<Vec<_>>().into_iter().next();
        Some(Gradient { demand, entries: first.map_or(entries, |error| Err(error.into())) })
    }

    fn uses_gradients(&self, function: FuncId) -> bool {
        let mut is_launch_on_them = |inst: &Inst| match inst.op {
            Op::Call(kernel) | Op::Derive(Derivative::Taped { .. }, kernel) => self.touches(kernel, Shadow::Grad),
            _ => false,
        };
        match &self.output.module.functions[function] {
            routine if routine.kind == FunctionKind::Routine => routine.body.any(&mut is_launch_on_them),
            _ => self.touches(function, Shadow::Grad),
        }
    }

    fn derived(&mut self, name: &str, form: Form, primal: &Primal) -> Result<Derived> {
        let Primal { callable, patterns, lowered: Lowered { result, .. } } = primal;
        let (function, definition) = (Value::Function(callable.function.clone()), &callable.function.definition);
        // A kernel that autodiff makes may have the entry's own name.
        let lowered = self.emit_entry(
            (&format!("{name}.entry"), FunctionKind::Routine),
            definition,
            patterns,
            |this, values| {
                let (arguments, nothing) = (by_name(callable, values), (Value::None, Pattern::Known(Value::None)));
                match form {
                    Form::Adjoint => {
                        this.attribute(&function, "grad").and_then(|it| this.call(&it, arguments)).map(|_| nothing)
                    }
                    Form::Rehearsal { is_checked } => {
                        this.begin_tape(is_checked)?;
                        this.call(&function, arguments)?;
                        this.end_recording(|_| Ok(())).map(|()| nothing)
                    }
                    Form::Witness => {
                        this.begin_recording(Recording::Digests)?;
                        Ok((this.call(&function, arguments)?, result.clone()))
                    }
                }
            },
        )?;
        let entry = self.entry(name, callable, patterns, &lowered)?;
        Ok(Derived { entry, is_rehearsed: matches!(form, Form::Rehearsal { .. }) })
    }
}

/// `positional` has one for each named parameter, and some of those take only keywords.
pub fn by_name(callable: &Callable, mut positional: Vec<Value>) -> Arguments {
    let names = &callable.def.parameters.kwonlyargs;
    let named = positional.split_off(positional.len() - names.len());
    Arguments { positional, keywords: names.iter().map(|it| it.name().as_str().into()).zip(named).collect() }
}
