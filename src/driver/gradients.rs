//! Runs autodiff on a program, and settles which gradients become entries.
//!
//! Invariant: an entry takes the `grad` of an array only if it uses it, so a forward call needs none.

use std::collections::BTreeMap;

use itertools::Itertools;
use qdc_bundle::{Element, Field};
use rustc_hash::FxHashMap;

use super::signature::{Access, mark_written, origins, params_with};
use crate::diagnostic::{Diagnostic, Severity, Sources};
use crate::frontend::{Demand, Derived, Entry, Exported, Gradient, Program};
use crate::ir::{self, Builder, FuncId, FunctionKind, Module, Op};
use crate::passes::Autodiff;

#[derive(Default)]
pub struct Differentiated {
    /// Each with whether the build can do without it.
    pub entries: Vec<(Entry, bool)>,
    /// As in [`qdc_bundle::Index`].
    pub without_gradient: BTreeMap<String, String>,
}

/// Takes the exports of `program`, and leaves nothing in its module that is for autodiff alone.
pub fn differentiate(program: &mut Program, sources: &Sources, diagnostics: &mut Vec<Diagnostic>) -> Differentiated {
    let Program { module, exports, shadows, fields, log, is_debug, .. } = program;
    let (mut autodiff, mut all) = (Autodiff::new(module, shadows, log, sources, *is_debug), Differentiated::default());
    let mut routines = Vec::new();
    for Exported { entry, gradient } in exports.drain(..) {
        let name = entry.signature.name.clone();
        if autodiff.module().functions[entry.function].kind == FunctionKind::Routine {
            match autodiff.examine(entry.function, false) {
                Ok(()) => routines.push(entry.function),
                Err(error) => diagnostics.push(*error),
            }
        }
        all.entries.push((entry, false));
        let Some(Gradient { demand, entries }) = gradient else { continue };
        let examine = |it: Derived| autodiff.examine(it.entry.function, it.is_rehearsed).map(|()| it.entry);
        match entries.and_then(|entries| entries.into_iter().map(examine).collect::<Result<Vec<_>, _>>()) {
            Ok(entries) => {
                routines.extend(entries.iter().map(|entry| entry.function));
                all.entries.extend(entries.into_iter().map(|entry| (entry, demand != Demand::Asked)));
            }
            Err(refusal) => {
                let place = refusal.labels.first().map(|label| format!(" ({})", sources.place(label.span)));
                all.without_gradient.insert(name, format!("{}{}", refusal.message, place.unwrap_or_default()));
                let severity = if demand == Demand::Asked { Severity::Error } else { Severity::Warning };
                diagnostics.extend((demand != Demand::Incidental).then_some(Diagnostic { severity, ..*refusal }));
            }
        }
    }

    let describe = |(entry, _): &mut (Entry, bool)| {
        let [written, used] = [Access::Write, Access::Any].map(|it| params_with(it, autodiff.module(), shadows, entry));
        mark_written(&mut entry.signature, &written);
        (0..used.len()).filter(|&at| !used[at] && entry.signature.primal_of(at).is_some()).collect_vec()
    };
    let idle = all.entries.iter_mut().map(describe).collect_vec();
    routines.into_iter().for_each(|routine| autodiff.expand(routine));
    diagnostics.extend(autodiff.finish());
    keep_the_gravest(diagnostics);

    all.entries.iter_mut().zip(idle).for_each(|((entry, _), idle)| drop_params(module, entry, &idle));
    fields.extend(module.fields.values().skip(fields.len()).map(private).collect_vec());
    all
}

/// Many entries may run into one obstacle.
fn keep_the_gravest(diagnostics: &mut Vec<Diagnostic>) {
    let place = |it: &Diagnostic| (it.message.clone(), it.labels.clone());
    let errors = diagnostics.iter().filter(|it| it.is_error()).map(place).collect_vec();
    *diagnostics =
        diagnostics.drain(..).filter(|it| it.is_error() || !errors.contains(&place(it))).unique_by(place).collect();
}

/// The host's view of a field of rank 0 that autodiff has added.
fn private(field: &ir::Field) -> Field {
    let element = Element { scalar: field.scalar, shape: vec![field.width] };
    Field { name: field.name.clone(), exported: false, element, shape: vec![], formulas: vec![], offset: vec![] }
}

/// Takes away the gradients at the positions `idle`. Each array stands in for its own, which nothing reads or writes.
fn drop_params(module: &mut Module, Entry { signature, function, .. }: &mut Entry, idle: &[usize]) {
    if idle.is_empty() {
        return;
    }
    // Routines may call a kernel as it is.
    if module.functions[*function].kind == FunctionKind::Kernel {
        *function = launcher(module, *function);
    }
    let body = &mut module.functions[*function].body;
    let positions = origins(signature).positions(|(param, _)| idle.contains(&(param as usize)));
    let stand_ins: FxHashMap<_, _> = positions.map(|at| (body.params[at], body.params[at - 1])).collect();
    body.insts.iter_mut().for_each(|inst| inst.replace_uses(&stand_ins));
    body.params.retain(|param| !stand_ins.contains_key(param));
    idle.iter().rev().for_each(|&at| drop(signature.params.remove(at)));
}

/// A routine that only calls `kernel`.
fn launcher(module: &mut Module, id: FuncId) -> FuncId {
    let (mut b, kernel) = (Builder::default(), &module.functions[id]);
    let [params, results] = [&kernel.body.params, &kernel.body.yields]
        .map(|values| values.iter().map(|&it| kernel.types[it]).collect_vec());
    let arguments = b.open(&params);
    let results = b.emit(Op::Call(id), &arguments, &results, Vec::new());
    let name = format!("{}.entry~{}", kernel.name, module.functions.len());
    module.functions.push(b.finish(name, FunctionKind::Routine, &results))
}
