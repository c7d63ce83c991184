//! Takes a source file through the stages of the compiler. No code below this does I/O or starts a thread.
//!
//! Invariant: the same sources and options give the same bytes, in any folder and on any machine.

mod code_object;
mod disk;
mod jobs;
mod limits;
mod metal;
mod payload;
mod plan;
mod selection;
mod signature;
mod target;
mod tasks;
mod vulkan;

use std::collections::BTreeMap;

use itertools::Itertools;
use qdc_bundle::{Entry, Family, Field, Formula, Index, Log, Omission, Signature, Usage};

pub use self::disk::write_atomically;
pub use self::jobs::with_deep_stack;
use self::limits::Obstacle;
use self::selection::Selection;
pub use self::target::Target;
use crate::backend::mlir::Output;
use crate::diagnostic::{Diagnostic, Sources};
use crate::frontend::{self, Program};
use crate::ir::{FuncId, Module};
use crate::passes::{self, Context, FloatMode, Stage};

pub type Fallible<T> = Result<T, Box<Diagnostic>>;

/// A program that the front end has accepted.
pub struct Compilation {
    /// For each entry: its signature, and the name of its function, which passes keep as they do not keep ids.
    pub entries: Vec<(Signature, String)>,
    /// In the order of the module's own.
    pub fields: Vec<Field>,
    pub formulas: Vec<Formula>,
    pub log: Log,
    structs: Vec<qdc_bundle::Struct>,
    entry_structs: Vec<BTreeMap<String, u32>>,
    module: Module,
    floats: FloatMode,
}

impl Compilation {
    /// Gives a compilation unless one of the diagnostics is an error.
    pub fn start(
        options: &frontend::Options,
        floats: FloatMode,
        sources: &mut Sources,
    ) -> (Option<Self>, Vec<Diagnostic>) {
        let (program, mut diagnostics) = frontend::lower(options, &disk::Disk, sources);
        let started = program.map(|program| Self::new(program, floats)).transpose();
        let compilation = started.unwrap_or_else(|fault| {
            diagnostics.push(*fault);
            None
        });
        (compilation, diagnostics)
    }

    fn new(
        Program { module, entries, fields, formulas, structs, log, fast_math }: Program,
        floats: FloatMode,
    ) -> Fallible<Self> {
        passes::verify(&module, "the front end")?;
        let entry_structs = entries.iter().map(|entry| entry.structs.clone()).collect();
        let describe = |frontend::Entry { signature, function, .. }| {
            (signature::mark_written(signature, &module, function), module.functions[function].name.clone())
        };
        let entries = entries.into_iter().map(describe).collect();
        Ok(Self {
            entries,
            fields,
            formulas,
            log,
            structs,
            entry_structs,
            module,
            floats: if fast_math { floats } else { FloatMode::Strict },
        })
    }

    /// The IR after `stage`, or else as the front end made it. The stages after [`Stage::Tasks`] use the last of
    /// `targets` that is of their kind.
    pub fn ir(&self, stage: Option<Stage>, targets: &[Target]) -> Fallible<Module> {
        let (mut module, mut cx) = (self.module.clone(), Context::new(self.floats));
        targets.iter().for_each(|target| target.configure(&mut cx));
        stage.into_iter().flat_map(Stage::path).try_for_each(|stage| stage.run(&mut module, &mut cx))?;
        Ok(module)
    }

    /// The back end's text for one target.
    pub fn text(&self, target: Target, output: Output) -> Fallible<Vec<u8>> {
        let module = self.ir(Some(Stage::Tasks), &[])?;
        let selection = self.select(&module, target.family());
        selection.omissions.iter().try_for_each(|omission| Err(Box::new(explain(&module, omission, true))))?;
        Ok(payload::generate(&selection, target, output)?.into_iter().flat_map(|payload| payload.bytes).collect())
    }

    /// A bundle file for the targets that were `asked` for, or else the default ones, and any warnings about it.
    pub fn bundle(&self, asked: &[Target], sources: &Sources) -> Fallible<(Vec<u8>, Vec<Diagnostic>)> {
        let module = self.ir(Some(Stage::Tasks), &[])?;
        let targets =
            if asked.is_empty() { Target::defaults() } else { asked.iter().copied().sorted().dedup().collect() };
        let families = targets.iter().map(|target| target.family()).unique();
        let selections: BTreeMap<_, _> = families.map(|family| (family, self.select(&module, family))).collect();
        let omissions = selections.values().flat_map(|selection| &selection.omissions).collect_vec();
        if let (Some(omission), [_, ..]) = (omissions.first(), asked) {
            return Err(explain(&module, omission, true).into());
        }
        let generated =
            jobs::map(&targets, |&target| payload::generate(&selections[&target.family()], target, Output::Payload));
        let payloads: Vec<_> = generated.into_iter().flatten_ok().try_collect()?;

        let tasks = tasks::task_ids(&module, &self.functions(&module));
        let whole = plan::Whole { module: &module, tasks: &tasks, log: &self.log };
        let entry = |(((signature, _), (_, function)), structs): ((&(Signature, _), _), _)| Entry {
            structs,
            signature: signature.clone(),
            plan: plan::of(whole, function, signature),
        };
        let usage = payloads
            .iter()
            .zip(0..)
            .flat_map(|(each, payload)| each.usage.iter().map(move |&usage| Usage { payload, ..usage }));
        let index = Index {
            formulas: self.formulas.clone(),
            fields: self.fields.clone(),
            entries: self
                .entries
                .iter()
                .zip(self.functions(&module))
                .zip(self.entry_structs.clone())
                .map(entry)
                .collect(),
            structs: self.structs.clone(),
            tasks: tasks::describe(&module, &tasks, sources),
            log: self.log.clone(),
            omissions: omissions.iter().map(|(omission, _)| omission.clone()).collect(),
            usage: usage.collect(),
        };
        let payloads = payloads.into_iter().map(|payload| (payload.target, payload.bytes)).collect_vec();
        let warnings = omissions.iter().map(|omission| explain(&module, omission, false)).collect();
        Ok((qdc_bundle::write(&index, &payloads), warnings))
    }

    /// The name of each entry, and its function in `module`.
    pub fn functions(&self, module: &Module) -> Vec<(&str, FuncId)> {
        let find = |name| module.function_named(name).expect("passes keep every entry");
        self.entries.iter().map(|(signature, function)| (signature.name.as_str(), find(function))).collect()
    }

    fn select(&self, module: &Module, family: Family) -> Selection {
        Selection::new(module, &self.functions(module), family, self.floats)
    }
}

/// An omission is an error only from a target that was asked for.
fn explain(
    module: &Module,
    (Omission { entry, family, reason }, obstacle): &(Omission, Obstacle),
    was_asked: bool,
) -> Diagnostic {
    let diagnostic = if was_asked {
        Diagnostic::error("target-cannot-express", format!("`{entry}` {reason}"))
            .help(format!("change the kernel, leave it out of `__all__`, or build without `--target {family}`"))
    } else {
        Diagnostic::warning("left-out-of-target", format!("`{entry}` is left out of the {family} target: it {reason}"))
            .help("to build for only the targets that you need, name them with `--target`")
    };
    diagnostic.at(module.spans(obstacle.loc))
}
