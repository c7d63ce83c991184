//! Estimates whether a loop runs faster on lanes than one iteration at a time.
//!
//! Lanes lose where most accesses are gathers and scatters, and where they part so often that few are active. The unit
//! is one simple op, and the weights are those of a processor that runs about three of those in a cycle.

use std::ops::{Add, Mul};

use qdc_bundle::VectorLevel;
use rustc_hash::FxHashMap;

use super::source::{Pattern, Source};
use crate::analysis::{ATOMIC_COST, Shape};
use crate::ir::{Effect, Inst, Op, Region, ScalarOp, Value};
use crate::passes::registers;

/// A branch or a loop on which lanes differ runs this much more often for a vector than for its average lane.
const PARTING: f64 = 1.3;
/// Lanes that have stayed together through some tests mostly pass the next one together too.
const MOST_SPREAD: f64 = 2.0;
/// A branch that differs between iterations is often mispredicted.
const UNPREDICTABLE_BRANCH: f64 = 6.0;
const MASK_TEST: f64 = 4.0;
const DIVISION: f64 = 12.0;
/// How long each round of a sum waits for the one before.
const SUM_LATENCY: f64 = 12.0;
/// Combining the lanes' parts of a sum and waiting for that, or else putting its range in a queue.
const SUM_ENDS: f64 = 30.0;
const QUEUEING: f64 = 12.0;
/// What is left of the gain of a sum that fills its vectors by itself.
const USUAL_FILL: f64 = 0.5;
/// For each lane: its address, then a single scalar, or up to a quad of them.
const ADDRESS: f64 = 1.0;
const GATHER: [f64; 2] = [2.0, 3.0];
const SCATTER: [f64; 2] = [4.0, 6.0];
/// For each lane and component, with AVX-512. A scatter too.
const NATIVE_GATHER: f64 = 2.0;
/// A load, an op and a store.
const PLAIN_UPDATE: f64 = 3.0;
/// Without AVX-512's masks.
const MASKED_STORE: f64 = 12.0;

/// For each inner loop that could take lanes of its own, known by its first result.
pub type Gains = FxHashMap<Value, Gain>;

#[derive(Clone, Copy)]
pub struct Gain {
    speedup: f64,
    overhead: f64,
}

impl Gain {
    /// What lanes do for the `body` of a sum, if that is enough.
    pub fn of(source: &Source, body: &Region, is_pooled: bool) -> Option<Self> {
        let gains = Gains::default();
        let model = Model::new(source, &gains);
        let Work { alone, together, .. } = model.region(body, 1.0).at_least(SUM_LATENCY);
        let speedup = alone * model.lanes / together;
        let (fill, overhead) = if is_pooled { (1.0, QUEUEING) } else { (USUAL_FILL, SUM_ENDS) };
        (speedup >= model.min_speedup()).then_some(Self { speedup: speedup * fill, overhead })
    }
}

/// The work of one iteration by itself, of one whose inner loops take lanes, and of a whole vector of them.
#[derive(Clone, Copy, Default)]
struct Work {
    alone: f64,
    summed: f64,
    together: f64,
}

impl Work {
    fn new(alone: f64, together: f64) -> Self {
        Self { alone, summed: alone, together }
    }

    fn at_least(self, least: f64) -> Self {
        Self { alone: self.alone.max(least), summed: self.summed.max(least), together: self.together.max(least) }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            alone: self.alone + other.alone,
            summed: self.summed + other.summed,
            together: self.together + other.together,
        }
    }
}

impl Mul<[f64; 2]> for Work {
    type Output = Self;

    fn mul(self, [alone, together]: [f64; 2]) -> Self {
        Self { alone: self.alone * alone, summed: self.summed * alone, together: self.together * together }
    }
}

/// The work of as many iterations of a parallel loop as one vector takes.
#[derive(Clone, Copy)]
pub struct Estimate {
    work: Work,
    min_speedup: f64,
}

impl Estimate {
    pub fn of(source: &Source, gains: &Gains) -> Self {
        let model = Model::new(source, gains);
        let active = source.row_length().map_or(model.lanes, |length| model.lanes.min(length as f64));
        let work = (model.region(source.body(), 1.0) + Work::new(1.0, 1.0)) * [active, 1.0];
        Self { work, min_speedup: model.min_speedup() }
    }

    /// Whether lanes are the fastest way.
    pub fn favours_lanes(self) -> bool {
        let Work { alone, summed, together } = self.work;
        alone.min(summed) >= self.min_speedup * together
    }

    /// Whether lanes are fastest of all if they run a `staged` version of the loop. That has few gathers, so its
    /// estimate is as good as that of an inner sum.
    pub fn favours(self, Self { work: staged, .. }: Self) -> bool {
        let Work { alone, summed, together } = self.work;
        alone >= self.min_speedup * staged.together && summed.min(together) > staged.together
    }
}

struct Model<'a> {
    source: &'a Source<'a>,
    gains: &'a Gains,
    lanes: f64,
}

impl<'a> Model<'a> {
    fn new(source: &'a Source<'a>, gains: &'a Gains) -> Self {
        Self { source, gains, lanes: registers::lanes(source.facts.level).into() }
    }

    /// The estimate leaves out spills and cache misses. Measured loops break even at about this.
    fn min_speedup(&self) -> f64 {
        if self.lanes < 8.0 { 1.5 } else { 2.0 }
    }

    /// `spread` is how many times more often a vector comes here than one lane does.
    fn region(&self, region: &Region, spread: f64) -> Work {
        region.insts.iter().map(|inst| self.inst(inst, spread)).fold(Work::default(), Add::add)
    }

    fn inst(&self, inst: &Inst, spread: f64) -> Work {
        match inst.op {
            Op::If | Op::For | Op::Loop => {
                let work = self.control(inst, spread);
                let gain = inst.results.first().and_then(|result| self.gains.get(result));
                gain.map_or(work, |gain| Work { summed: work.summed / gain.speedup + gain.overhead, ..work })
            }
            Op::Const(_) | Op::Local => Work::default(),
            Op::Accumulate(_) => Work::new(1.0, 1.0),
            op if op.is_atomic() && self.source.combines(inst) => {
                let own = if self.source.is_scatter(inst) { PLAIN_UPDATE } else { ATOMIC_COST.into() };
                Work::new(own, own) * [inst.moved() as f64; 2] + Work::new(0.0, self.lanes)
            }
            // What it costs to be atomic is the same either way, and would only hide the gain of the rest.
            op if op.is_atomic() => Work::new(PLAIN_UPDATE, PLAIN_UPDATE * self.lanes) * [inst.moved() as f64; 2],
            op if matches!(op.effect(), Effect::Reads | Effect::Writes) => {
                Work::new(inst.moved() as f64, self.access(inst, spread > 1.0))
            }
            op => {
                let varying = inst.results.first().filter(|&&it| self.source.shapes.shape(it) == Shape::Varying);
                let scalar = varying.map(|&it| self.source.ty(it)).filter(|it| it.is_number()).map(|it| it.scalar());
                let is_division = matches!(op, Op::Scalar(ScalarOp::Div | ScalarOp::Rem | ScalarOp::Sqrt));
                let own = if is_division { DIVISION } else { 1.0 };
                match scalar {
                    Some(scalar) if is_division && !scalar.is_float() => Work::new(own, own * self.lanes),
                    Some(scalar) => Work::new(own, own * f64::from(scalar.bits().div_ceil(32))),
                    None => Work::new(own, own),
                }
            }
        }
    }

    fn control(&self, inst: &Inst, spread: f64) -> Work {
        let diverges = self.source.shapes.diverges(inst);
        let within = if diverges { (spread * PARTING).min(MOST_SPREAD) } else { spread };
        let inner = inst.regions.iter().map(|it| self.region(it, within)).fold(Work::default(), Add::add);
        let often = |times: f64| [times, times * within / spread];
        let choice = match diverges {
            true => Work::new(UNPREDICTABLE_BRANCH, MASK_TEST + inst.results.len() as f64),
            false => Work::new(2.0, 2.0),
        };
        match inst.op {
            Op::If => choice + inner * often(0.5),
            _ => {
                let carries_float = inst.results.iter().any(|&it| self.source.ty(it).scalar().is_float());
                let round = inner + Work::new(2.0, choice.together);
                round.at_least(if carries_float { SUM_LATENCY } else { 0.0 }) * often(self.source.facts.trips(inst))
            }
        }
    }

    fn access(&self, inst: &Inst, is_masked: bool) -> f64 {
        let (level, count, is_store) = (self.source.facts.level, inst.moved(), inst.op == Op::Store);
        let [single, quad] = if is_store { SCATTER } else { GATHER };
        let each = match self.source.pattern(inst) {
            Pattern::Uniform => 1.0,
            Pattern::Private { is_dense: true } => 2.0,
            Pattern::Dense { .. } => match level {
                _ if !is_masked || level == VectorLevel::Avx512 => 2.0,
                VectorLevel::Avx2 if is_store => MASKED_STORE,
                VectorLevel::Avx2 => 3.0,
                _ => self.lanes * (ADDRESS + SCATTER[0]),
            },
            Pattern::Private { is_dense: false } => self.lanes * (ADDRESS + single),
            Pattern::Scattered => {
                let rows = ADDRESS + if count == 1 { single } else { quad * count.div_ceil(4) as f64 };
                // In a row of each lane's own, a lane by itself would stay within a cache line.
                let last = self.source.element(inst.operands[0]).iter().rev().nth(1);
                let is_native =
                    level == VectorLevel::Avx512 && last.is_some_and(|&it| !self.source.shapes.is_uniform(it));
                return self.lanes * if is_native { rows.min(NATIVE_GATHER * count as f64) } else { rows };
            }
        };
        each * count as f64
    }
}
