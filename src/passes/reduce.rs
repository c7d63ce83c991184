//! Finds reductions: atomics in a parallel loop whose address does not change and whose old value is not used.
//!
//! They become [`Op::Accumulate`], which lets each lane and thread keep its own total. An update may be put off like
//! that only if nothing else in the loop looks at its memory, as the next iteration does when it takes a lock. Whether
//! another argument is that memory is tested at run time.
//!
//! A strict float sum must not be regrouped, so its loop runs in order instead, unless its iterations cooperate.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::FloatMode;
use super::counting::nest_loops;
use super::overlap::{Buffers, MAX_RIVALS};
use crate::analysis::{Definitions, Place, Root, Roots, Uniformity};
use crate::ir::{Builder, Effect, Function, Inst, Op, Region, Rewrite, ScalarOp, Value, Values};

pub fn run(function: &mut Function, floats: FloatMode) {
    let finder = Finder {
        function,
        definitions: Definitions::of(function),
        roots: Roots::of(function),
        invariant: function.statements().into_iter().flat_map(|inst| &inst.results).copied().collect(),
    };
    let (mut rivals, mut in_order) = (FxHashMap::default(), FxHashSet::default());
    for parallel in function.statements().into_iter().filter(|inst| inst.op == Op::Parallel) {
        let body = &parallel.regions[0];
        if floats == FloatMode::Strict && parallel.cooperation().is_none() && finder.has_rounded_reduction(body) {
            in_order.insert(body.params[0]);
        } else {
            finder.find(body, &mut rivals);
        }
    }
    Reduce { buffers: Buffers::of(function), roots: finder.roots, rivals, in_order, top: 0 }.run(function);
}

struct Finder<'a> {
    function: &'a Function,
    definitions: Definitions<'a>,
    roots: Roots,
    /// The values defined outside every parallel loop.
    invariant: FxHashSet<Value>,
}

impl Finder<'_> {
    fn is_blind_update(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Atomic(_)) && !self.roots.observes(inst)
    }

    fn is_reduction(&self, inst: &Inst) -> bool {
        self.is_blind_update(inst) && self.invariant.contains(&inst.operands[0])
    }

    /// Whether the iterations of `body` all add to the same floats, or multiply them.
    fn has_rounded_reduction(&self, body: &Region) -> bool {
        let along_axes = body.params.iter().map(|&index| Uniformity::of(self.function, body, index)).collect_vec();
        body.any(&mut |inst| {
            matches!(inst.op, Op::Atomic(op) if op.rounds(self.function.types[inst.results[0]].scalar()))
                && along_axes.iter().all(|shapes| shapes.is_uniform(inst.operands[0]))
        })
    }

    fn find(&self, body: &Region, found: &mut FxHashMap<Value, Vec<Root>>) {
        let mut accesses = Vec::new();
        for (position, statement) in body.insts.iter().enumerate() {
            statement.walk(&mut |inst| {
                if matches!(inst.op.effect(), Effect::Reads | Effect::Writes | Effect::Opaque) && !inst.op.is_stop() {
                    accesses.push((position, inst));
                }
            });
        }
        for &(position, update) in accesses.iter().filter(|(_, inst)| self.is_reduction(inst)) {
            // An earlier plain access through another argument could see the update only by racing with it.
            let may_see = |&&(at, access): &&(usize, &Inst)| {
                at >= position
                    || access.op.is_atomic()
                    || access.operands.first().and_then(|&first| self.roots.get(first))
                        == Some(self.roots.accessed(update))
            };
            let observers = accesses.iter().filter(may_see).map(|&(_, access)| access);
            found.extend(self.rivals(update, observers).map(|rivals| (update.results[0], rivals)));
        }
    }

    /// The roots that must not overlap that of `update` for it to move past `observers`, if it can at all.
    fn rivals<'i>(&self, update: &Inst, observers: impl Iterator<Item = &'i Inst>) -> Option<Vec<Root>> {
        let root = self.roots.accessed(update);
        let pointer_type = |inst: &Inst| self.function.types[inst.operands[0]];
        let mut rivals = Vec::new();
        for access in observers {
            if access.op.effect() == Effect::Opaque {
                return None;
            }
            let other = self.roots.accessed(access);
            let commutes =
                access.op == update.op && self.is_blind_update(access) && pointer_type(access) == pointer_type(update);
            if commutes || !other.may_overlap(root) || rivals.contains(&other) {
                continue;
            }
            if other != root {
                rivals.push(other);
            } else if !self.are_apart(update, access) {
                return None;
            }
        }
        (rivals.len() <= MAX_RIVALS).then_some(rivals)
    }

    /// Whether two accesses of one root certainly touch different scalars.
    fn are_apart(&self, first: &Inst, second: &Inst) -> bool {
        let places = |access: &Inst| -> Option<Vec<_>> {
            (0..access.moved()).map(|step| Place::of(&self.definitions, access.operands[0], step)).collect()
        };
        let (Some(first), Some(second)) = (places(first), places(second)) else { return false };
        first.iter().cartesian_product(&second).all(|(a, b)| a.differs_from(b))
    }
}

struct Reduce {
    roots: Roots,
    buffers: Buffers,
    /// For each reduction, known by its first result: the roots that its own must not overlap.
    rivals: FxHashMap<Value, Vec<Root>>,
    /// The loops to run in order, known by their first index.
    in_order: FxHashSet<Value>,
    /// The depth of the parallel loop that is open.
    top: usize,
}

impl Rewrite for Reduce {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        match inst.op {
            Op::Parallel if self.in_order.contains(&inst.regions[0].params[0]) => {
                self.descend(b, &mut inst);
                let mut body = inst.regions.remove(0);
                let indices = std::mem::take(&mut body.params);
                nest_loops(b, &inst.operands, &indices, body);
            }
            Op::Parallel => {
                self.top = b.depth();
                self.keep(b, inst);
            }
            Op::Atomic(op) if let Some(rivals) = self.rivals.get(&inst.results[0]) => {
                let is_safe = self.buffers.disjoint(b, self.roots.accessed(&inst), rivals);
                let deferred = b.region(&[], |b, _| {
                    for (step, &value) in inst.operands[1..].iter().enumerate() {
                        let pointer = b.hoisted_to(self.top, |b| step_on(b, inst.operands[0], step));
                        b.effect(Op::Accumulate(op), &[pointer, value]);
                    }
                    Values::new()
                });
                b.if_else(is_safe, deferred, Region { insts: vec![inst], ..Region::default() });
            }
            _ => self.keep(b, inst),
        }
    }
}

/// A pointer `step` components on from `pointer`.
fn step_on(b: &mut Builder, pointer: Value, step: usize) -> Value {
    let mut operands = Values::from(b.definition(pointer).expect("a pointer comes from `element`").1);
    let component = operands.pop().expect("`element` takes a component");
    let component = b.scalar_with(ScalarOp::Add, component, step as i128);
    b.element(operands[0], &operands[1..], component)
}
