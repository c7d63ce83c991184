//! Warns of paths that a derivative would take, were there anything on them to hold it.

use std::collections::BTreeMap;

use qdc_bundle::Stack;

use super::flow::{Graph, passed};
use super::primal::{Primal, written};
use crate::analysis::{Root, Roots};
use crate::diagnostic::Diagnostic;
use crate::ir::{Derivative, Effect, FuncId, Function, Inst, Loc, Module, Op, Shadow, Value};

/// Where a kernel meets storage that has no shadow.
#[derive(Clone, Default)]
pub struct Edges {
    /// It writes a value that has a derivative.
    leaks: BTreeMap<Root, Option<Loc>>,
    /// It reads one whose derivative would matter.
    taps: BTreeMap<Root, Option<Loc>>,
    pub has_varied_result: bool,
}

impl Edges {
    pub fn of(primal: &Primal) -> Self {
        let has_varied_result = primal.function.body.yields.iter().any(|result| primal.varied.contains(result));
        let mut edges = Self { has_varied_result, ..Self::default() };
        primal.function.body.walk(&mut |inst| {
            let is_access = matches!(inst.op.effect(), Effect::Reads | Effect::Writes);
            let Some(root) = is_access.then(|| primal.roots.accessed(inst)) else { return };
            let is_shadow = || primal.shadows.values().any(|&shadow| shadow == root);
            if matches!(root, Root::Local(_)) || primal.has_shadow(root) || is_shadow() {
                return;
            }
            if written(inst).iter().any(|value| primal.varied.contains(value)) {
                edges.leaks.entry(root).or_insert(inst.loc);
            }
            if inst.results.iter().any(|result| primal.useful.contains(result)) {
                edges.taps.entry(root).or_insert(inst.loc);
            }
        });
        edges
    }
}

/// A field, or else an array of one routine.
type Storage = (Shadow, Root, Option<FuncId>);

#[derive(Default)]
pub struct Losses {
    leaks: BTreeMap<Storage, Option<Loc>>,
    taps: BTreeMap<Storage, Option<Loc>>,
}

impl Losses {
    /// Hears of a call by `routine`. `outside` gives its root for each of the kernel's.
    pub fn add(&mut self, edges: &Edges, kind: Shadow, routine: FuncId, outside: impl Fn(Root) -> Root) {
        for (all, own) in [(&mut self.leaks, &edges.leaks), (&mut self.taps, &edges.taps)] {
            for (root, &loc) in own.iter().map(|(&root, loc)| (outside(root), loc)) {
                all.entry((kind, root, matches!(root, Root::Param(_)).then_some(routine))).or_insert(loc);
            }
        }
    }

    pub fn warnings(&self, module: &Module) -> impl Iterator<Item = Diagnostic> {
        self.leaks.iter().filter_map(|(storage @ (kind, ..), &leak)| {
            let (tap, kind) = (module.spans(*self.taps.get(storage)?).next(), kind.name());
            let message = format!("this array has no `{kind}`, so a derivative is lost on its way through it");
            let warning = Diagnostic::warning("lost-gradient", message).at(module.spans(leak)).help(format!(
                "declare it with `needs_{kind}=True`; if the loss is meant, call `qd.stop_grad` on what is read here"
            ));
            Some(tap.into_iter().fold(warning, |warning, tap| warning.label(tap, "it is read here")))
        })
    }
}

/// Where a routine that is being differentiated takes a float that `is_varied`, and passes it on to a kernel or stores it.
pub fn through_host(routine: &Function, is_varied: impl Fn(&Inst, &Roots) -> bool) -> Vec<Option<Loc>> {
    let (roots, is_float) = (Roots::of(routine), |value: &Value| {
        routine.types[*value].is_number() && routine.types[*value].scalar().is_float()
    });
    let (mut inputs, mut sources, mut sinks, mut is_taping) = (Graph::default(), Vec::new(), Vec::new(), false);
    routine.body.walk(&mut |inst| match inst.op {
        Op::Push(Stack::Calls) | Op::Pop(Stack::Calls) => is_taping = inst.op == Op::Push(Stack::Calls),
        op if matches!(op, Op::Derive(Derivative::Taped { .. } | Derivative::Tangent, _))
            || is_taping && matches!(op, Op::Load | Op::Store) =>
        {
            sinks.extend(inst.operands.iter().copied().filter(is_float));
            sources.extend(is_varied(inst, &roots).then_some(inst));
        }
        op if op.effect() == Effect::Nested => passed(inst).into_iter().for_each(|(from, to)| inputs.link(to, [from])),
        op if op.is_pure() => inputs.link(inst.results[0], inst.operands.iter().copied().filter(is_float)),
        _ => {}
    });
    let passed_on = inputs.reach(sinks);
    sources
        .into_iter()
        .filter(|it| it.results.iter().any(|result| passed_on.contains(result)))
        .map(|it| it.loc)
        .collect()
}
