//! Chooses how many lanes a loop runs on. The choice affects speed, code size and stack use, and no result but how a
//! sum of floats is grouped, where the mode allows that, and who wins a race.

use std::collections::BTreeSet;

use qdc_bundle::VectorLevel;

use super::source::{Pattern, Source};
use crate::analysis::{Roots, Shape};
use crate::ir::{Function, Inst, Op, Region, Value};
use crate::passes::registers;

/// The most stack that the locals of all lanes may take: a loop may run on its caller's thread.
const MAX_LOCAL_BYTES: u64 = 256 << 10;
/// A body with more ops than this is not compiled twice where masks are free.
const MAX_DUPLICATED_OPS: usize = 2000;
/// A chain of dependent ops leaves the processor idle only while its loop has few others.
const MAX_INTERLEAVED_LOOP_OPS: usize = 32;
const MAX_INTERLEAVED_BODY_OPS: usize = 200;
/// A ballot has room for four of the widest registers.
const MAX_INTERLEAVING: u32 = 4;
/// What each interleaved copy needs besides the values that live throughout its loop.
const TEMPORARY_REGISTERS: u32 = 3;

#[derive(Clone, Copy)]
pub struct Layout {
    pub unit: u8,
    /// The lanes of a loop with no mask, which takes as many iterations as it can.
    pub main: Option<u8>,
    /// The lanes of the loop that takes the rest, if there can be any.
    pub rest: Option<u8>,
    /// Why it has only one, if so.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Stops,
    Lock,
    Locals,
    Race,
    Slower,
}

impl Layout {
    pub fn choose(source: &Source, is_faster: bool, is_forced: bool) -> Self {
        let (level, body) = (source.facts.level, source.body());
        let unit = registers::lanes(level);
        let main = unit * interleaving(source, level);
        let obstacles = [
            (body.has_stops(), Obstacle::Stops),
            (may_wait_for_another_lane(body, &source.facts.roots), Obstacle::Lock),
            (local_bytes(source.facts.task) * u64::from(main) > MAX_LOCAL_BYTES, Obstacle::Locals),
            (!is_forced && may_lose_updates(source), Obstacle::Race),
            (!is_forced && !is_faster, Obstacle::Slower),
        ];
        let obstacle = obstacles.into_iter().find_map(|(holds, obstacle)| holds.then_some(obstacle));
        let (main, rest) = match level {
            _ if obstacle.is_some() => (None, Some(1)),
            _ if main == unit && source.row_length().is_some_and(|length| length % i128::from(unit) == 0) => {
                (Some(main), None)
            }
            _ if !registers::has_masks(level) => (Some(main), Some(1)),
            VectorLevel::Avx512 if size(body) > MAX_DUPLICATED_OPS => (None, Some(unit)),
            _ => (Some(main), Some(unit)),
        };
        Self { unit, main, rest, obstacle }
    }
}

/// How many more bytes of stack each of so many `lanes` may take.
pub fn room_for_each_lane(task: &Function, lanes: u8) -> u64 {
    (MAX_LOCAL_BYTES / u64::from(lanes)).saturating_sub(local_bytes(task))
}

fn size(region: &Region) -> usize {
    count(region, |_| true)
}

fn count(region: &Region, counts: impl Fn(&Inst) -> bool) -> usize {
    let mut ops = 0;
    region.walk(&mut |inst| ops += usize::from(counts(inst)));
    ops
}

fn local_bytes(task: &Function) -> u64 {
    let mut bytes = 0;
    task.body.walk(&mut |inst| {
        if let (Op::Local, Some(local)) =
            (inst.op, inst.results.first().and_then(|&local| task.types[local].as_buffer()))
        {
            bytes += u64::from(local.width) * local.scalar.bytes() as u64;
        }
    });
    bytes
}

/// A `while` loop that looks at what an atomic found may be a lock. In lockstep, its holder would never release it.
pub fn may_wait_for_another_lane(body: &Region, roots: &Roots) -> bool {
    let mut is_observed = |inst: &Inst| roots.observes(inst) || matches!(inst.op, Op::Fence(_));
    body.any(&mut |inst| inst.op == Op::Loop && inst.regions[0].any(&mut is_observed))
}

/// Whether it loads from an array, and stores to it where two lanes might meet, as triangles do at a vertex. That would
/// be a race, but one that threads seldom lose and lanes always would.
fn may_lose_updates(source: &Source) -> bool {
    let (roots, mut loaded) = (&source.facts.roots, BTreeSet::new());
    source.body().walk(&mut |inst| loaded.extend((inst.op == Op::Load).then(|| roots.accessed(inst))));
    let keeps_lanes_apart = |&index: &Value| matches!(source.shapes.shape(index), Shape::Strided(_));
    source.body().any(&mut |inst| {
        inst.op == Op::Store
            && source.pattern(inst) == Pattern::Scattered
            && !source.element(inst.operands[0]).iter().any(keeps_lanes_apart)
            && loaded.contains(&roots.accessed(inst))
    })
}

/// How many registers to give each value, so that independent chains hide the latency of each other's arithmetic, and
/// of their loads from rows that lie far apart.
fn interleaving(source: &Source, level: VectorLevel) -> u8 {
    let body = source.body();
    let is_varying_float = |&value: &Value| source.ty(value).scalar().is_float() && !source.shapes.is_uniform(value);
    let is_chain = |inst: &Inst| match inst.op {
        Op::For | Op::Loop => inst.regions[0].params.iter().any(is_varying_float),
        Op::Accumulate(_) => is_varying_float(&inst.operands[1]) && size(body) <= MAX_INTERLEAVED_LOOP_OPS,
        _ => false,
    };
    let is_innermost = |inst: &Inst| inst.op.is_loop() && !inst.regions[0].any(&mut |it| it.op.is_loop());
    let mut is_irregular = |inst: &Inst| source.is_lane_access(inst) && !source.is_dense_access(inst);
    let mut is_busy = |inst: &Inst| {
        is_innermost(inst) && size(&inst.regions[0]) > MAX_INTERLEAVED_LOOP_OPS
            || inst.op.is_loop() && inst.regions[0].any(&mut is_irregular)
    };
    if size(body) > MAX_INTERLEAVED_BODY_OPS || !body.any(&mut |inst| is_chain(inst)) || body.any(&mut is_busy) {
        return 1;
    }
    let mut needed = TEMPORARY_REGISTERS + 1;
    body.walk(&mut |inst| {
        if is_innermost(inst) {
            let invariant = inst.free_values().into_iter().filter(|value| !inst.operands.contains(value));
            let live = invariant.chain(inst.regions[0].params.iter().copied());
            let live =
                live.filter(|&value| source.ty(value).is_number() && source.shapes.shape(value) == Shape::Varying);
            let registers: u32 = live.map(|value| source.ty(value).scalar().bits().div_ceil(32)).sum();
            needed = needed.max(TEMPORARY_REGISTERS + registers);
        }
    });
    1 << (registers::count(level) / needed).clamp(1, MAX_INTERLEAVING).ilog2()
}
