//! Warns of paths that a derivative would take, were there anything on them to hold it.

use std::collections::{BTreeMap, BTreeSet};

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
    /// It computes what it writes to the second from what it reads of the first.
    bridges: Vec<(Root, Root)>,
    pub has_varied_result: bool,
}

impl Edges {
    pub fn of(primal: &Primal) -> Self {
        let has_varied_result = primal.function.body.yields.iter().any(|result| primal.varied.contains(result));
        let mut edges = Self { has_varied_result, ..Self::default() };
        let (mut reads, mut writes) = (BTreeMap::<_, Vec<Value>>::new(), BTreeMap::<_, Vec<Value>>::new());
        primal.function.body.walk(&mut |inst| {
            let is_access = matches!(inst.op.effect(), Effect::Reads | Effect::Writes);
            let Some(root) = is_access.then(|| primal.roots.accessed(inst)) else { return };
            let is_shadow = || primal.shadows.values().any(|&shadow| shadow == root);
            if matches!(root, Root::Local(_)) || primal.has_shadow(root) || is_shadow() {
                return;
            }
            reads.entry(root).or_default().extend(inst.results.iter().filter(|&&result| primal.is_float(result)));
            writes.entry(root).or_default().extend(written(inst));
            if written(inst).iter().any(|value| primal.varied.contains(value)) {
                edges.leaks.entry(root).or_insert(inst.loc);
            }
            if inst.results.iter().any(|result| primal.useful.contains(result)) {
                edges.taps.entry(root).or_insert(inst.loc);
            }
        });
        for (from, read) in reads {
            let reached = primal.slopes.reach(read);
            let targets = writes.iter().filter(|(_, written)| written.iter().any(|value| reached.contains(value)));
            edges.bridges.extend(targets.map(|(&to, _)| (from, to)));
        }
        edges
    }

    pub fn only_bridges(self) -> Self {
        Self { bridges: self.bridges, ..Self::default() }
    }
}

/// A field, or else an array of one routine.
type Storage = (Shadow, Root, Option<FuncId>);

#[derive(Default)]
pub struct Losses {
    leaks: BTreeMap<Storage, Option<Loc>>,
    taps: BTreeMap<Storage, Option<Loc>>,
    bridges: BTreeMap<Storage, BTreeSet<Storage>>,
}

impl Losses {
    /// Hears of a call by `routine`. `outside` gives its root for each of the kernel's.
    pub fn add(&mut self, edges: &Edges, kind: Shadow, routine: FuncId, outside: impl Fn(Root) -> Root) {
        let storage = |root| match outside(root) {
            root @ Root::Param(_) => (kind, root, Some(routine)),
            root => (kind, root, None),
        };
        for (all, own) in [(&mut self.leaks, &edges.leaks), (&mut self.taps, &edges.taps)] {
            own.iter().for_each(|(&root, &loc)| _ = all.entry(storage(root)).or_insert(loc));
        }
        edges
            .bridges
            .iter()
            .for_each(|&(from, to)| _ = self.bridges.entry(storage(from)).or_default().insert(storage(to)));
    }

    /// Where a derivative that was left in `start` would next have mattered.
    fn tap_after(&self, start: Storage) -> Option<Option<Loc>> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(storage) = pending.pop() {
            if let Some(&tap) = self.taps.get(&storage) {
                return Some(tap);
            }
            pending.extend(self.bridges.get(&storage).into_iter().flatten().filter(|&&next| seen.insert(next)));
        }
        None
    }

    pub fn warnings(&self, module: &Module) -> impl Iterator<Item = Diagnostic> {
        self.leaks.iter().filter_map(|(storage @ (kind, ..), &leak)| {
            let (tap, kind) = (module.spans(self.tap_after(*storage)?).next(), kind.name());
            let message = format!("this array has no `{kind}`, so a derivative is lost on its way through it");
            let warning = Diagnostic::warning("lost-gradient", message).at(module.spans(leak)).help(format!(
                "declare it with `needs_{kind}=True`; if the loss is meant, call `qd.stop_grad` on the arrays that it is computed from"
            ));
            Some(tap.into_iter().fold(warning, |warning, tap| warning.label(tap, "it would matter here")))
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
