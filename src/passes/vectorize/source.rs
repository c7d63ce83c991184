//! A normalised parallel task, and what is known about it.

use qdc_bundle::VectorLevel;
use rustc_hash::FxHashMap;

use crate::analysis::{Definer, Definitions, Roots, Scatters, Shape, Uniformity, trips};
use crate::ir::{Effect, Function, Inst, Op, Region, Type, Value};
use crate::passes::{Context, FloatMode};

/// Loading whole elements beats gathering some of their components, until this many are loaded for each that is used.
const MAX_OVERREAD: usize = 4;

/// About how many rounds some loops have, by their counters.
pub type Trips = FxHashMap<Value, f64>;

/// What holds whichever loop the lanes run along.
pub struct Facts<'a> {
    pub task: &'a Function,
    pub parallel: &'a Inst,
    pub definitions: Definitions<'a>,
    pub roots: Roots,
    pub scatters: Scatters,
    pub trips: Trips,
    pub floats: FloatMode,
    pub level: VectorLevel,
}

impl<'a> Facts<'a> {
    pub fn of(task: &'a Function, scatters: Scatters, cx: &Context) -> Self {
        let parallel = task.parallel_loop().expect("the task is parallel");
        let (definitions, roots) = (Definitions::of(task), Roots::of(task));
        Self {
            task,
            parallel,
            definitions,
            roots,
            scatters,
            trips: Trips::default(),
            floats: cx.floats,
            level: cx.level,
        }
    }

    pub fn trips(&self, inst: &Inst) -> f64 {
        let guess = inst.regions[0].params.first().and_then(|counter| self.trips.get(counter));
        guess.copied().unwrap_or_else(|| trips(&self.definitions, inst))
    }

    /// With the lanes along the last axis of the parallel loop.
    pub fn outer(&'a self) -> Source<'a> {
        let body = &self.parallel.regions[0];
        Source { facts: self, shapes: Uniformity::of(self.task, body, body.params[body.params.len() - 1]) }
    }

    /// With the lanes along some loop inside it, whose `seeds` have the shapes given.
    pub fn inner(&'a self, body: &Region, seeds: impl IntoIterator<Item = (Value, Shape)>) -> Source<'a> {
        Source { facts: self, shapes: Uniformity::seeded(self.task, &self.definitions, &self.roots, body, seeds) }
    }
}

/// A task as its lanes see it.
pub struct Source<'a> {
    pub facts: &'a Facts<'a>,
    pub shapes: Uniformity,
}

/// How the lanes of a load or a store lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All in one place.
    Uniform,
    /// In a local of which each has its own. Those of one component lie side by side.
    Private {
        is_dense: bool,
    },
    /// In consecutive elements of `width` components, from this `component` on.
    Dense {
        width: usize,
        component: usize,
    },
    Scattered,
}

impl<'a> Source<'a> {
    pub fn body(&self) -> &'a Region {
        &self.facts.parallel.regions[0]
    }

    /// How many iterations the last axis has, if that is known.
    pub fn row_length(&self) -> Option<i128> {
        self.facts.definitions.known_length(self.facts.parallel.operands.last_chunk::<2>()?)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.facts.task.types[value]
    }

    /// The operands of the `element` that a pointer comes from: a buffer, its indices and a component.
    pub fn element(&self, pointer: Value) -> &'a [Value] {
        &self.facts.definitions.inst(pointer).expect("before vectorising, every pointer comes from `element`").operands
    }

    /// Whether `inst` reaches different memory in each lane.
    pub fn is_lane_access(&self, inst: &Inst) -> bool {
        matches!(inst.op.effect(), Effect::Reads | Effect::Writes) && !self.shapes.is_uniform(inst.operands[0])
    }

    pub fn is_dense_access(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Load | Op::Store) && matches!(self.pattern(inst), Pattern::Dense { .. })
    }

    pub fn is_scatter(&self, atomic: &Inst) -> bool {
        self.facts.scatters.contains_key(&self.facts.roots.accessed(atomic))
    }

    /// Whether the lanes can combine their operands, and then make one update.
    pub fn combines(&self, atomic: &Inst) -> bool {
        let Op::Atomic(op) = atomic.op else { return false };
        let may_regroup = self.facts.floats == FloatMode::Fast || !op.rounds(self.ty(atomic.operands[0]).scalar());
        may_regroup && !self.facts.roots.observes(atomic) && !self.is_lane_access(atomic)
    }

    pub fn pattern(&self, access: &Inst) -> Pattern {
        match *self.element(access.operands[0]) {
            _ if !self.is_lane_access(access) => Pattern::Uniform,
            [buffer, component] if !self.shapes.is_uniform(buffer) => {
                Pattern::Private { is_dense: self.shapes.is_uniform(component) }
            }
            _ => self.dense(access).unwrap_or(Pattern::Scattered),
        }
    }

    fn dense(&self, access: &Inst) -> Option<Pattern> {
        let count = access.moved();
        let &[buffer, ref indices @ .., component] = self.element(access.operands[0]) else { return None };
        let Some((&last, outer)) = indices.split_last() else {
            let is_dense = self.shapes.shape(component) == Shape::Strided(count as i64);
            return is_dense.then_some(Pattern::Dense { width: count, component: 0 });
        };
        let component = self.facts.definitions.constant_of(component)?.bits() as usize;
        let width = self.ty(buffer).as_buffer()?.width as usize;
        let most = if access.op == Op::Load { MAX_OVERREAD * count } else { count };
        let is_dense = self.shapes.shape(last) == Shape::Strided(1)
            && outer.iter().all(|&index| self.shapes.is_uniform(index))
            && (component.saturating_add(count)..=most).contains(&width);
        is_dense.then_some(Pattern::Dense { width, component })
    }
}
