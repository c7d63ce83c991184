//! A program that the front end has accepted.

use std::collections::BTreeMap;

use qdc_bundle::{Field, Formula, Log, Signature, Struct};

use super::gradients::{Differentiated, differentiate};
use super::variants::{Variants, gather};
use super::{Fallible, Target};
use crate::diagnostic::{Diagnostic, Sources};
use crate::frontend::{self, Files, Program};
use crate::ir::{FuncId, Module};
use crate::passes::{self, Context, FloatMode, Stage};

pub struct Compilation {
    pub entries: Vec<Entry>,
    /// As in [`qdc_bundle::Index`].
    pub without_gradient: BTreeMap<String, String>,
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
    /// Whether it is a gradient that nothing has asked for, which any target may lack.
    pub(super) is_optional: bool,
    /// Passes keep a function's name, as they do not keep its id.
    function: String,
    /// If it depends on the device. `function` is then the CPU's alone.
    pub(super) variants: Option<Variants>,
}

impl Entry {
    pub fn function_in(&self, module: &Module) -> FuncId {
        module.function_named(&self.function).expect("passes keep every entry")
    }

    /// For each size of subgroup: its function, or why it has none.
    pub(super) fn variants_in<'a>(
        &'a self,
        module: &Module,
    ) -> impl Iterator<Item = (u8, Result<FuncId, &'a Diagnostic>)> {
        let find = |name: &String| module.function_named(name).expect("passes keep every variant");
        self.variants.iter().flatten().map(move |(&lanes, variant)| (lanes, variant.as_ref().map(find)))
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
        let started = program.map(|program| Self::new(program, floats, sources, &mut diagnostics)).transpose();
        let compilation = started.unwrap_or_else(|fault| {
            diagnostics.push(*fault);
            None
        });
        (compilation.filter(|_| !diagnostics.iter().any(Diagnostic::is_error)), diagnostics)
    }

    fn new(
        mut program: Program,
        floats: FloatMode,
        sources: &Sources,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Fallible<Self> {
        passes::verify(&program.module, "the front end")?;
        let Differentiated { entries, without_gradient } = differentiate(&mut program, sources, diagnostics);
        let Program { module, refusals, fields, formulas, structs, log, fast_math, .. } = program;
        passes::verify(&module, "autodiff")?;
        let describe = |(frontend::Entry { signature, structs, function, .. }, is_optional, variants)| Entry {
            signature,
            structs,
            is_optional,
            function: module.functions[function].name.clone(),
            variants,
        };
        let entries = gather(&module, entries, refusals, diagnostics).into_iter().map(describe).collect();
        let floats = if fast_math { floats } else { FloatMode::Strict };
        Ok(Self { entries, without_gradient, fields, formulas, log, structs, floats, module })
    }

    /// The IR after `stage`, or else as the front end and autodiff made it. The stages after [`Stage::Tasks`] use the last of
    /// `targets` that is of their kind.
    pub fn ir(&self, stage: Option<Stage>, targets: &[Target]) -> Fallible<Module> {
        let (mut module, mut cx) = (self.module.clone(), Context::new(self.floats));
        targets.iter().for_each(|target| target.configure(&mut cx));
        stage.into_iter().flat_map(Stage::path).try_for_each(|stage| stage.run(&mut module, &mut cx))?;
        Ok(module)
    }
}
