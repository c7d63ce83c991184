//! Chooses among the ways to run a loop whose iterations do not cooperate, and emits the loops around its body.
//!
//! Invariant: which way an iteration runs depends on the arguments alone, or changes no result. So it never shows how
//! threads have divided the loop.

use rustc_hash::FxHashMap;

use super::layout::{Layout, Obstacle};
use super::profit::Estimate;
use super::source::{Facts, Source};
use super::space::{Space, Stretch};
use super::sums::Sums;
use super::widen::{Run, Widen};
use super::{count_name, run_name};
use crate::analysis::Uniformity;
use crate::ir::{Builder, Function, FunctionKind, Value, Values};
use crate::passes::Context;
use crate::passes::counting::preamble;

/// Its sources are versions of one task, whose values keep their ids in each. New values may have any other.
pub struct Strategy<'a> {
    pub source: Source<'a>,
    /// For a single lane.
    in_order: Source<'a>,
    /// One that is better than `source`, and the value that says when it may run.
    pub staged: Option<(Source<'a>, Value)>,
    pub layout: Layout,
    /// None unless `layout` has only a single lane.
    pub sums: Sums<'a>,
}

impl<'a> Strategy<'a> {
    pub fn choose(
        on_lanes: &'a Facts<'a>,
        in_order: &'a Facts<'a>,
        staged: Option<&'a (Facts<'a>, Value)>,
        cx: &Context,
    ) -> Self {
        let (source, sums) = (on_lanes.outer(), Sums::of(in_order));
        let gains = sums.gains();
        let estimate = Estimate::of(&source, &gains);
        let layout = Layout::choose(&source, estimate.favours_lanes(), cx.always_vectorizes);
        let is_better = |(staged, _): &(Source, Value)| {
            let pays = estimate.favours(Estimate::of(staged, &gains));
            matches!(layout.obstacle, None | Some(Obstacle::Slower)) && (pays || cx.always_vectorizes)
        };
        let staged = staged.map(|(facts, is_possible)| (facts.outer(), *is_possible)).filter(is_better);
        let sums = if layout.obstacle.is_some_and(|it| it != Obstacle::Stops) { sums } else { Sums::default() };
        Self { source, in_order: Source { facts: in_order, shapes: Uniformity::default() }, staged, layout, sums }
    }

    pub fn count(&self) -> Function {
        let (mut b, _, space) = self.prologue(&self.source);
        let units = space.units(&mut b);
        b.finish(count_name(&self.source.facts.task.name), FunctionKind::Func, &[units])
    }

    pub fn run(&self) -> Function {
        let (mut b, copies, space) = self.prologue(self.staged.as_ref().map_or(&self.source, |(staged, _)| staged));
        let mut run = Run::start(&mut b, copies);
        space.for_each_stretch(&mut b, run.range, |b, stretch| {
            let Some((staged, is_possible)) = &self.staged else {
                return self.loops(b, &mut run, stretch, &self.source, self.layout, Some(&self.sums));
            };
            let (is_possible, ahead) = (run.copies[is_possible], run.copies.clone());
            let whole_vectors = Layout { main: Some(self.layout.unit), rest: Some(1), ..self.layout };
            let arms = [(staged, whole_vectors, None), (&self.source, self.layout, Some(&self.sums))];
            let [then, otherwise] = arms.map(|(source, layout, sums)| {
                run.copies.clone_from(&ahead);
                b.region(&[], |b, _| {
                    self.loops(b, &mut run, stretch.clone(), source, layout, sums);
                    Values::new()
                })
            });
            b.if_else(is_possible, then, otherwise);
        });
        run.finish(b, run_name(&self.source.facts.task.name))
    }

    fn prologue(&self, source: &Source) -> (Builder, FxHashMap<Value, Value>, Space) {
        let (mut b, copies, bounds) = preamble(source.facts.task);
        let space = Space::new(&mut b, &bounds, self.layout.unit);
        (b, copies, space)
    }

    fn loops<'s>(
        &'s self,
        b: &mut Builder,
        run: &mut Run,
        mut stretch: Stretch,
        on_lanes: &'s Source<'s>,
        layout: Layout,
        sums: Option<&'s Sums<'s>>,
    ) {
        let mut body = |b: &mut Builder, indices: &[Value], lanes, mask| {
            let source = if lanes == 1 { &self.in_order } else { on_lanes };
            Widen { b, source, sums, run, lanes, mask }.iteration(indices);
        };
        if let Some(lanes) = layout.main {
            stretch = stretch.for_each_whole_vector(b, lanes, |b, indices| body(b, indices, lanes, None));
        }
        if let Some(lanes) = layout.rest {
            stretch.for_each_vector(b, lanes, |b, indices, mask| body(b, indices, lanes, mask));
        }
    }
}
