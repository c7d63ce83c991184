//! A program that the front end has accepted.

use std::collections::BTreeMap;

use qdc_bundle::{Field, Formula, Log, Signature, Struct};

use super::{Fallible, Target, signature};
use crate::diagnostic::{Diagnostic, Sources};
use crate::frontend::{self, Files, Program};
use crate::ir::{FuncId, Module};
use crate::passes::{self, Context, FloatMode, Stage};

pub struct Compilation {
    pub entries: Vec<Entry>,
    /// In the order of the module's own.
    pub fields: Vec<Field>,
    pub formulas: Vec<Formula>,
    pub log: Log,
    pub(super) structs: Vec<Struct>,
    pub(super) floats: FloatMode,
    module: Module,
}

pub struct Entry {
    pub signature: Signature,
    /// As in [`qdc_bundle::Entry`].
    pub(super) structs: BTreeMap<String, u32>,
    /// Passes keep a function's name, as they do not keep its id.
    function: String,
}

impl Entry {
    pub fn function_in(&self, module: &Module) -> FuncId {
        module.function_named(&self.function).expect("passes keep every entry")
    }
}

impl Compilation {
    /// Gives a compilation unless one of the diagnostics is an error.
    pub fn start(
        options: &frontend::Options,
        floats: FloatMode,
        files: &dyn Files,
        sources: &mut Sources,
    ) -> (Option<Self>, Vec<Diagnostic>) {
        let (program, mut diagnostics) = frontend::lower(options, files, sources);
        let started = program.map(|program| Self::new(program, floats)).transpose();
        let compilation = started.unwrap_or_else(|fault| {
            diagnostics.push(*fault);
            None
        });
        (compilation, diagnostics)
    }

    fn new(program: Program, floats: FloatMode) -> Fallible<Self> {
        let Program { module, entries, fields, formulas, structs, log, fast_math } = program;
        passes::verify(&module, "the front end")?;
        let describe = |frontend::Entry { signature, structs, function }| Entry {
            signature: signature::mark_written(signature, &module, function),
            structs,
            function: module.functions[function].name.clone(),
        };
        let entries = entries.into_iter().map(describe).collect();
        let floats = if fast_math { floats } else { FloatMode::Strict };
        Ok(Self { entries, fields, formulas, log, structs, floats, module })
    }

    /// The IR after `stage`, or else as the front end made it. The stages after [`Stage::Tasks`] use the last of
    /// `targets` that is of their kind.
    pub fn ir(&self, stage: Option<Stage>, targets: &[Target]) -> Fallible<Module> {
        let (mut module, mut cx) = (self.module.clone(), Context::new(self.floats));
        targets.iter().for_each(|target| target.configure(&mut cx));
        stage.into_iter().flat_map(Stage::path).try_for_each(|stage| stage.run(&mut module, &mut cx))?;
        Ok(module)
    }
}
