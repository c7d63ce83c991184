//! A kernel that is to be differentiated, and which of its values have derivatives that matter.
//!
//! A value is *varied* if it depends on storage that has a shadow, and *useful* if such storage depends on it. Only
//! what is both is *active*, and nothing else is differentiated.

use rustc_hash::FxHashMap;

use super::flow::{Graph, Set, passed};
use crate::analysis::{Definer, Definitions, Root, Roots};
use crate::ir::{Effect, FieldId, FuncId, Function, Inst, Op, ScalarOp, Shadow, Shadows, Value};

pub struct Primal<'a> {
    pub function: &'a Function,
    pub definitions: Definitions<'a>,
    pub roots: Roots,
    /// That of each field and parameter that has one.
    pub shadows: FxHashMap<Root, Root>,
    /// What checks and prints go through. A derivative has none of them.
    pub log: Option<Root>,
    /// Where a small change leads.
    pub slopes: Graph,
    pub varied: Set,
    pub useful: Set,
}

impl<'a> Primal<'a> {
    /// `function` is the kernel `id`, prepared.
    pub fn new(function: &'a Function, id: FuncId, kind: Shadow, all: &Shadows, log: Option<FieldId>) -> Self {
        let fields = all.fields.iter().filter(|((_, own), _)| *own == kind);
        let fields = fields.map(|(&(primal, _), &shadow)| (Root::Field(primal), Root::Field(shadow)));
        let params = all.of_params(id, kind).iter().map(|&(primal, shadow)| (Root::Param(primal), Root::Param(shadow)));
        let mut primal = Self {
            function,
            definitions: Definitions::of(function),
            roots: Roots::of(function),
            shadows: fields.chain(params).collect(),
            log: log.map(Root::Field),
            slopes: Graph::default(),
            varied: Set::default(),
            useful: Set::default(),
        };
        let (slopes, sources, sinks) = primal.slopes();
        (primal.varied, primal.useful) = (slopes.reach(sources), slopes.reversed().reach(sinks));
        Self { slopes, ..primal }
    }

    /// The slopes, then the values that come from storage with a shadow, and those that go to it.
    fn slopes(&self) -> (Graph, Vec<Value>, Vec<Value>) {
        let (mut slopes, mut sources, mut sinks) = (Graph::default(), Vec::new(), Vec::new());
        self.function.body.walk(&mut |inst| {
            let results = || inst.results.iter().copied();
            let pairs = match inst.op.effect() {
                Effect::Nested => passed(inst),
                Effect::Reads | Effect::Writes if let Root::Local(local) = self.roots.accessed(inst) => {
                    let stored = written(inst).iter().map(|&value| (value, local));
                    stored.chain(results().map(|result| (local, result))).collect()
                }
                Effect::Reads | Effect::Writes if self.shadows.contains_key(&self.roots.accessed(inst)) => {
                    sources.extend(results());
                    return sinks.extend(written(inst));
                }
                _ => differentiable_operands(inst).iter().map(|&operand| (operand, inst.results[0])).collect(),
            };
            let real = pairs.into_iter().filter(|&(from, to)| self.is_float(from) && self.is_float(to));
            real.for_each(|(from, to)| slopes.link(from, [to]));
        });
        (slopes, sources, sinks)
    }

    pub fn is_float(&self, value: Value) -> bool {
        self.function.types[value].scalar().is_float()
    }

    pub fn is_active(&self, value: Value) -> bool {
        self.varied.contains(&value) && self.useful.contains(&value)
    }

    pub fn has_shadow(&self, root: Root) -> bool {
        if let Root::Local(local) = root { self.is_active(local) } else { self.shadows.contains_key(&root) }
    }

    /// Whether `inst`, or anything in it, changes a derivative. A store does even if its value has none.
    pub fn is_differentiated(&self, inst: &Inst) -> bool {
        let any_active = |values: &[Value]| values.iter().any(|&value| self.is_active(value));
        if inst.op.effect() == Effect::Writes {
            return self.has_shadow(self.roots.accessed(inst))
                && (inst.op != Op::Atomic(ScalarOp::Add) || any_active(written(inst)));
        }
        let is_within =
            || inst.regions.iter().flat_map(|region| &region.insts).any(|inst| self.is_differentiated(inst));
        any_active(&inst.results) || is_within()
    }

    /// The buffer of `pointer`, and its indices, of which the last is the component.
    pub fn address(&self, pointer: Value) -> (Value, &[Value]) {
        match self.definitions.definition(pointer) {
            Some((Op::Element, &[buffer, ref indices @ ..])) => (buffer, indices),
            _ => unreachable!("before vectorising, every pointer comes from `element`"),
        }
    }

    /// The locals that `inst` writes and that outlive it.
    pub fn locals_written(&self, inst: &Inst) -> Vec<Value> {
        let mut declared = Set::default();
        inst.walk(&mut |inst| declared.extend((inst.op == Op::Local).then(|| inst.results[0])));
        let outer =
            |root| if let Root::Local(local) = root { (!declared.contains(&local)).then_some(local) } else { None };
        self.roots.written(inst).into_iter().filter_map(outer).collect()
    }
}

/// The values that an access puts in memory, or combines with it.
pub fn written(access: &Inst) -> &[Value] {
    &access.operands[if access.op == Op::CompareExchange { 2 } else { 1 }..]
}

/// Those that the result of a pure op changes smoothly with, if they and it are floats.
fn differentiable_operands(inst: &Inst) -> &[Value] {
    match inst.op {
        Op::Scalar(op) if !op.partials().is_empty() => &inst.operands,
        Op::Cast => &inst.operands,
        Op::Select | Op::Surrogate => &inst.operands[1..],
        _ => &[],
    }
}
