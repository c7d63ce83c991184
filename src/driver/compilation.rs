//! A program that the front end has accepted.

use std::collections::BTreeMap;
use std::path::Path;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use qdc_bundle::{Dispatcher, Field, Formula, Log, Signature, Struct};

use super::gradients::{Differentiated, differentiate};
use super::variants::{Variants, gather};
use super::{Fallible, Settings, Target};
use crate::diagnostic::{Diagnostic, Sources};
use crate::frontend::{self, Files, Program};
use crate::ir::{FuncId, Module};
use crate::passes::{self, Boundary, Context, FloatMode, Stage, Verdict};

pub struct Compilation {
    pub entries: Vec<Entry>,
    /// As in [`qdc_bundle::Index`].
    pub without_gradient: BTreeMap<String, String>,
    /// In the order of the module's own.
    pub fields: Vec<Field>,
    pub formulas: Vec<Formula>,
    pub log: Log,
    pub(super) structs: Vec<Struct>,
    pub(super) dispatchers: Vec<Dispatcher>,
    pub(super) floats: FloatMode,
    fuses: bool,
    pub(super) module: Module,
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
        source: &Path,
        settings: &Settings,
        files: &dyn Files,
        sources: &mut Sources,
    ) -> (Option<Self>, Vec<Diagnostic>) {
        let (program, mut diagnostics) = frontend::lower(&settings.front_end(source), files, sources);
        let started = program.map(|program| Self::new(program, settings, sources, &mut diagnostics)).transpose();
        let compilation = started.unwrap_or_else(|fault| {
            diagnostics.push(*fault);
            None
        });
        (compilation.filter(|_| !diagnostics.iter().any(Diagnostic::is_error)), diagnostics)
    }

    fn new(
        mut program: Program,
        settings: &Settings,
        sources: &Sources,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Fallible<Self> {
        passes::verify(&program.module, "the front end")?;
        let Differentiated { entries, without_gradient } = differentiate(&mut program, sources, diagnostics);
        let Program { module, refusals, fields, formulas, structs, dispatchers, log, fast_math, .. } = program;
        passes::verify(&module, "autodiff")?;
        let describe = |(frontend::Entry { signature, structs, function, .. }, is_optional, variants)| Entry {
            signature,
            structs,
            is_optional,
            function: module.functions[function].name.clone(),
            variants,
        };
        let entries = gather(&module, entries, refusals, diagnostics).into_iter().map(describe).collect();
        let floats = if fast_math { settings.floats() } else { FloatMode::Strict };
        let fuses = settings.fuses();
        Ok(Self { entries, without_gradient, fields, formulas, log, structs, dispatchers, floats, fuses, module })
    }

    /// The IR after `stage`, or else as the front end and autodiff made it. The stages after [`Stage::Tasks`] use the last of
    /// `targets` that is of their kind.
    pub fn ir(&self, stage: Option<Stage>, targets: &[Target]) -> Fallible<Module> {
        self.lower(stage, targets).map(|(module, _)| module)
    }

    /// Which loops are fused, and why their neighbours are not.
    pub fn fusion_report(&self, sources: &Sources) -> Fallible<String> {
        let (module, verdicts) = self.lower(Some(Stage::Tasks), &[])?;
        let report = |entry: &Entry| {
            let own = verdicts.iter().filter(|verdict| verdict.host == entry.function);
            let lines = own.map(|verdict| format!("  {}\n", verdict.text(&module, sources))).unique().join("");
            format!("{}\n{lines}", entry.signature.name)
        };
        Ok(self.entries.iter().map(report).collect())
    }

    /// What the passes need to know of this program and of `targets`.
    pub fn context(&self, targets: &[Target]) -> Context {
        let mut cx = Context { fuses: self.fuses, boundary: self.boundary(), ..Context::new(self.floats) };
        targets.iter().for_each(|target| target.configure(&mut cx));
        cx
    }

    pub(super) fn lower(&self, stage: Option<Stage>, targets: &[Target]) -> Fallible<(Module, Vec<Verdict>)> {
        let (mut module, mut cx) = (self.module.clone(), self.context(targets));
        stage.into_iter().flat_map(Stage::path).try_for_each(|stage| stage.run(&mut module, &mut cx))?;
        Ok((module, cx.verdicts))
    }

    fn boundary(&self) -> Boundary {
        let variants = self.entries.iter().flat_map(|entry| &entry.variants).flat_map(Variants::values).flatten();
        let entries = self.entries.iter().map(|entry| &entry.function).chain(variants).cloned().collect();
        let private_fields = self.module.fields.keys().filter(|field| !self.fields[field.index()].exported).collect();
        Boundary { entries: Some(entries), private_fields, log: self.log.clone() }
    }
}
