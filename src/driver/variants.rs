//! Gathers what the front end has made of one export for each kind of device into one entry.
//!
//! Invariant: all the variants of an entry have its signature. A fault on the CPU is an error, and one that only some
//! GPUs would meet leaves the entry out for those.

use std::collections::BTreeMap;

use itertools::Itertools;
use qdc_bundle::{ParamKind, Signature};

use crate::diagnostic::{Diagnostic, Severity};
use crate::frontend::{Device, Entry, Refusal};
use crate::ir::Module;
use crate::passes::check_cooperation;

/// For each size of a GPU's subgroup: the name of the function that stands for an entry, or why none does.
pub type Variants = BTreeMap<u8, Result<String, Diagnostic>>;

/// Gives each entry that the CPU runs, with what came with it, and with its variants if it depends on the device.
pub fn gather<T>(
    module: &Module,
    entries: Vec<(Entry, T)>,
    refusals: Vec<Refusal>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<(Entry, T, Option<Variants>)> {
    let mut gathered: Vec<(Entry, T, Option<Variants>)> = Vec::new();
    for (entry, extra) in entries {
        let findings = check_cooperation(module, entry.function);
        let Some(Device::Gpu { subgroup }) = entry.device else {
            findings.into_iter().for_each(|finding| report(diagnostics, finding));
            let variants = entry.device.map(|_| Variants::new());
            gathered.push((entry, extra, variants));
            continue;
        };
        // A gradient that the CPU lacks is no entry.
        if let Some((first, _, Some(variants))) =
            gathered.iter_mut().rfind(|it| it.0.signature.name == entry.signature.name)
        {
            let fault = findings
                .into_iter()
                .find(Diagnostic::is_error)
                .or_else(|| unify(&mut first.signature, entry.signature));
            variants.insert(subgroup, fault.map_or_else(|| Ok(module.functions[entry.function].name.clone()), Err));
        }
    }
    for Refusal { entry, subgroup, cause } in refusals {
        let variants = gathered.iter_mut().find(|it| it.0.signature.name == entry).and_then(|it| it.2.as_mut());
        variants.expect("an entry that is refused for a GPU has variants").insert(subgroup, Err(cause));
    }
    if !diagnostics.iter().any(Diagnostic::is_error) {
        let gaps = gathered.iter().filter_map(|(entry, _, variants)| gap(&entry.signature.name, variants.as_ref()?));
        diagnostics.extend(gaps);
    }
    gathered
}

/// Many entries may launch one kernel.
fn report(diagnostics: &mut Vec<Diagnostic>, finding: Diagnostic) {
    if !diagnostics.contains(&finding) {
        diagnostics.push(finding);
    }
}

/// Marks as written in `first` the arrays that `other` writes. It is a fault if the two differ in any other way.
fn unify(first: &mut Signature, mut other: Signature) -> Option<Diagnostic> {
    for (own, theirs) in first.params.iter_mut().zip(&mut other.params) {
        if let (ParamKind::Array { written, .. }, ParamKind::Array { written: also, .. }) =
            (&mut own.kind, &mut theirs.kind)
        {
            *written |= *also;
            *also = *written;
        }
    }
    (*first != other).then(|| Diagnostic::error("signature", "its parameters or results differ from those on a CPU"))
}

fn gap(entry: &str, variants: &Variants) -> Option<Diagnostic> {
    let (sizes, causes): (Vec<u8>, Vec<_>) =
        variants.iter().filter_map(|(&size, it)| Some((size, it.as_ref().err()?))).unzip();
    let cause = *causes.last()?;
    let (sizes, why) = (sizes.iter().join(" or "), &cause.message);
    let message = format!("`{entry}` is left out for GPUs whose subgroups have {sizes} lanes: {why}");
    Some(Diagnostic { severity: Severity::Warning, code: "left-out-of-target", message, ..cause.clone() })
}
