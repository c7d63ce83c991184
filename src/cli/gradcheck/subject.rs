//! The entry that is checked, ready to run.
//!
//! Invariant: every field but the log is exported, so a [`Call`] can hold all state, that of random numbers included,
//! and nothing that one run does need reach the next.

use itertools::Itertools;
use qdc_bundle::{CHECKED, Field, GRAD, Signature};

use super::outline::Outline;
use crate::cli::call::{Call, Device, Engine};
use crate::cli::report::{Outcome, Reporter};
use crate::diagnostic::Diagnostic;
use crate::driver::Compilation;

pub struct Subject {
    engine: Engine,
    pub forward: Signature,
    /// An entry that opens its own tape has none.
    pub adjoint: Option<Signature>,
    outline: Outline,
    adjoint_outline: Outline,
}

impl Subject {
    pub fn new(
        mut compilation: Compilation,
        entry: &str,
        is_taped: bool,
        device: &Device,
        reporter: &mut Reporter,
    ) -> Outcome<Self> {
        let adjoint = (!is_taped).then(|| format!("{entry}{GRAD}"));
        let module = compilation.ir(None, &[])?;
        let [outline, adjoint_outline] = [Some(entry), adjoint.as_deref()].map(|name| {
            let entry = compilation.entries.iter().find(|it| Some(&*it.signature.name) == name);
            entry.map(|entry| Outline::of(&module, entry.function_in(&module))).unwrap_or_default()
        });
        // If the entry is missing, the engine says so and lists the others.
        if compilation.entries.iter().any(|it| it.signature.name == entry && !entry.ends_with(CHECKED)) {
            compilation.entries.retain(|it| it.signature.name == entry || Some(&it.signature.name) == adjoint.as_ref());
        }
        for (field, position) in compilation.fields.iter_mut().zip(0..) {
            field.exported = compilation.log.field != Some(position);
        }
        let engine = device.build(compilation, |_| {}, reporter)?;
        let forward = engine.signature(entry)?.clone();
        let adjoint = adjoint.map(|name| engine.signature(&name).cloned()).transpose()?;
        Ok(Self { engine, forward, adjoint, outline, adjoint_outline })
    }

    pub fn name(&self) -> &str {
        &self.forward.name
    }

    pub fn fields(&self) -> &[Field] {
        self.engine.fields()
    }

    /// Whether the field at `values`, whose gradient is the field at `gradient`, has a part in the check.
    pub fn involves(&self, values: usize, gradient: usize) -> bool {
        self.outline.fields.contains(&values) || self.adjoint_outline.fields.contains(&gradient)
    }

    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        [&self.forward].into_iter().chain(&self.adjoint)
    }

    /// The entry's signature, with the parameters that only its adjoint has.
    pub fn joint_signature(&self) -> Signature {
        let params = self.signatures().flat_map(|it| &it.params).unique_by(|param| &param.name);
        Signature { params: params.cloned().collect(), ..self.forward.clone() }
    }

    pub fn run(&self, mut call: Call) -> Outcome<Call> {
        self.engine.call(&self.forward, &mut call).map(|_| call)
    }

    /// `call` is as [`Self::run`] has left it.
    pub fn run_adjoint(&self, mut call: Call) -> Outcome<Call> {
        self.adjoint.iter().try_for_each(|adjoint| self.engine.call(adjoint, &mut call).map(drop)).map(|()| call)
    }

    pub fn blame(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.outline
            .span
            .into_iter()
            .fold(diagnostic, |it, span| it.label(span, format!("`{}` starts here", self.name())))
    }
}
