//! Puts a program's launch plans and its code for each target together.

use std::collections::BTreeMap;

use itertools::Itertools;
use qdc_bundle::{Entry, Index, Usage};
use rayon::prelude::*;

use super::codegen::{self, Batch, Payload};
use super::selection::Selection;
use super::unit::{Unit, share_tasks};
use super::{Cache, Compilation, Fallible, Phase, Progress, Target, Targets, compilation, plan, tasks};
use crate::backend::mlir::Output;
use crate::diagnostic::{Diagnostic, Sources};
use crate::ir::Module;
use crate::passes::{Stage, Verdict};

impl Compilation {
    /// A bundle file, and any warnings about it.
    pub fn bundle(
        &self,
        targets: &Targets,
        sources: &Sources,
        cache: &Cache,
        progress: &Progress,
    ) -> Fallible<(Vec<u8>, Vec<Diagnostic>)> {
        let (module, units, verdicts) = progress.time(Phase::Passes, || self.units())?;
        let select = |&target: &Target| (target, Selection::new(&module, &self.entries, &units, target));
        let selections: BTreeMap<_, _> = targets.all.iter().map(select).collect();
        let families = selections.iter().sorted_by_key(|(target, _)| target.family()).unique_by(|it| it.0.family());
        let omitted = families.flat_map(|(_, selection)| &selection.omitted).collect_vec();
        if targets.were_named {
            selections.values().try_for_each(|selection| selection.require_every_entry(&module))?;
        }

        let batch = |&target: &Target| Batch::new(&selections[&target].units, target, cache, progress);
        let batches = targets.all.iter().map(batch).collect_vec();
        let generated: Vec<_> = batches.par_iter().with_max_len(1).map(codegen::payloads).collect();
        let payloads: Vec<_> = generated.into_iter().flatten_ok().try_collect()?;

        let omissions = omitted.iter().map(|each| each.omission.clone()).collect();
        let tasks = units.iter().map(|unit| tasks::describe(&module, unit, &verdicts, sources)).collect();
        let index = Index { tasks, omissions, ..self.index(&module, &units, &payloads) };
        let payloads = payloads.into_iter().map(|payload| (payload.target, payload.bytes)).collect_vec();
        Ok((qdc_bundle::write(&index, &payloads), omitted.iter().map(|each| each.warning(&module)).collect()))
    }

    /// The back end's text for one target.
    pub fn text(&self, target: Target, output: Output) -> Fallible<Vec<u8>> {
        let (module, units, _) = self.units()?;
        let selection = Selection::new(&module, &self.entries, &units, target);
        selection.require_every_entry(&module)?;
        codegen::text(&selection.units, target, output)
    }

    /// The module at [`Stage::Tasks`], the tasks that its entries may launch, in the order of the index, and how those
    /// were fused.
    fn units(&self) -> Fallible<(Module, Vec<Unit>, Vec<Verdict>)> {
        let (mut module, verdicts) = self.lower(Some(Stage::Tasks), &[])?;
        share_tasks(&mut module);
        let variants = self.entries.iter().flat_map(|entry| entry.variants_in(&module)).filter_map(|(_, it)| it.ok());
        let functions = self.entries.iter().map(|entry| entry.function_in(&module)).chain(variants);
        let launched = functions.flat_map(|function| tasks::launched(&module, function));
        let units = Unit::all(&module, launched.sorted().dedup(), self.floats);
        Ok((module, units, verdicts))
    }

    fn index(&self, module: &Module, units: &[Unit], payloads: &[Payload]) -> Index {
        let tasks = units.iter().map(|unit| unit.origin).collect_vec();
        let whole = plan::Whole { module, tasks: &tasks, log: &self.log, floats: self.floats };
        let entry = |entry: &compilation::Entry| Entry {
            signature: entry.signature.clone(),
            structs: entry.structs.clone(),
            plan: plan::of(whole, entry.function_in(module), &entry.signature),
        };
        let variants = |entry: &compilation::Entry| {
            let plan = |it: Result<_, &Diagnostic>| {
                it.map(|function| plan::of(whole, function, &entry.signature)).map_err(|cause| cause.message.clone())
            };
            entry.variants_in(module).map(|(lanes, variant)| (lanes, plan(variant))).collect()
        };
        let depending = self.entries.iter().filter(|entry| entry.variants.is_some());
        let usage = payloads.iter().zip(0..);
        let usage = usage.flat_map(|(each, payload)| each.usage.iter().map(move |&usage| Usage { payload, ..usage }));
        Index {
            fields: self.fields.clone(),
            entries: self.entries.iter().map(entry).collect(),
            variants: depending.map(|entry| (entry.signature.name.clone(), variants(entry))).collect(),
            formulas: self.formulas.clone(),
            structs: self.structs.clone(),
            log: self.log.clone(),
            without_gradient: self.without_gradient.clone(),
            usage: usage.collect(),
            dispatchers: self.dispatchers.clone(),
            ..Index::default()
        }
    }
}
