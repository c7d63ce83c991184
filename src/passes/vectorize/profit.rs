//! Estimates whether a loop runs faster on lanes than one iteration at a time.
//!
//! Lanes lose where most accesses are gathers and scatters, and where they part so often that few are active. The unit
//! is one simple op, and the weights are those of a processor that runs about three of those in a cycle.

use std::ops::{Add, Mul};

use qdc_bundle::VectorLevel;

use super::widen::Source;
use crate::analysis::{Definer, Shape};
use crate::ir::{Effect, Inst, Op, Region, ScalarOp};

/// The estimate leaves out spills and cache misses. Measured loops break even at about this.
const MIN_SPEEDUP: f64 = 1.75;
/// What a loop is taken to run for if that is not known, and the most that any counts for.
const USUAL_TRIPS: f64 = 8.0;
const MOST_TRIPS: f64 = 32.0;
/// A branch or a loop on which lanes differ runs this much more often for a vector than for its average lane.
const PARTING: f64 = 1.3;
/// Lanes that have stayed together through some tests mostly pass the next one together too.
const MOST_SPREAD: f64 = 2.0;
/// A branch that differs between iterations is often mispredicted.
const UNPREDICTABLE_BRANCH: f64 = 6.0;
const MASK_TEST: f64 = 4.0;
const DIVISION: f64 = 12.0;
/// For each lane and component.
const GATHER: f64 = 3.0;
const SCATTER: f64 = 5.0;
/// With AVX-512, a scatter too.
const NATIVE_GATHER: f64 = 2.0;
const ATOMIC: f64 = 20.0;
/// Without AVX-512's masks.
const MASKED_STORE: f64 = 12.0;

/// The work of one iteration by itself, and of a whole vector of them.
#[derive(Clone, Copy, Default)]
struct Work {
    alone: f64,
    together: f64,
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { alone: self.alone + other.alone, together: self.together + other.together }
    }
}

impl Mul<[f64; 2]> for Work {
    type Output = Self;

    fn mul(self, [alone, together]: [f64; 2]) -> Self {
        Self { alone: self.alone * alone, together: self.together * together }
    }
}

pub fn lanes_pay(source: &Source, level: VectorLevel, lanes: u8) -> bool {
    let Work { alone, together } = Model { source, level, lanes: lanes.into() }.region(source.body(), 1.0);
    let active = source.row_length().map_or(lanes.into(), |length| length.min(lanes.into()));
    (alone + 1.0) * active as f64 >= MIN_SPEEDUP * (together + 1.0)
}

struct Model<'a> {
    source: &'a Source<'a>,
    level: VectorLevel,
    lanes: f64,
}

impl Model<'_> {
    /// `spread` is how many times more often a vector comes here than one lane does.
    fn region(&self, region: &Region, spread: f64) -> Work {
        region.insts.iter().map(|inst| self.inst(inst, spread)).fold(Work::default(), Add::add)
    }

    fn inst(&self, inst: &Inst, spread: f64) -> Work {
        let (alone, together) = match inst.op {
            Op::If | Op::For | Op::Loop => return self.control(inst, spread),
            Op::Const(_) | Op::Local => (0.0, 0.0),
            Op::Accumulate(_) => (1.0, 1.0),
            op if op.is_atomic() => (ATOMIC, ATOMIC * self.lanes),
            op if matches!(op.effect(), Effect::Reads | Effect::Writes) => self.access(inst, spread > 1.0),
            op => {
                let varying = inst.results.first().filter(|&&it| self.source.shapes.shape(it) == Shape::Varying);
                let scalar = varying.map(|&it| self.source.ty(it)).filter(|it| it.is_number()).map(|it| it.scalar());
                let is_division = matches!(op, Op::Scalar(ScalarOp::Div | ScalarOp::Rem | ScalarOp::Sqrt));
                let own = if is_division { DIVISION } else { 1.0 };
                match scalar {
                    Some(scalar) if is_division && !scalar.is_float() => (own, own * self.lanes),
                    Some(scalar) => (own, own * f64::from(scalar.bits().div_ceil(32))),
                    None => (own, own),
                }
            }
        };
        Work { alone, together }
    }

    fn control(&self, inst: &Inst, spread: f64) -> Work {
        let diverges = self.source.shapes.diverges(inst);
        let within = if diverges { (spread * PARTING).min(MOST_SPREAD) } else { spread };
        let inner = inst.regions.iter().map(|it| self.region(it, within)).fold(Work::default(), Add::add);
        let often = |times: f64| [times, times * within / spread];
        let choice = match diverges {
            true => Work { alone: UNPREDICTABLE_BRANCH, together: MASK_TEST + inst.results.len() as f64 },
            false => Work { alone: 2.0, together: 2.0 },
        };
        if inst.op == Op::If {
            return choice + inner * often(0.5);
        }
        let known = (inst.op == Op::For).then(|| self.source.definitions.known_length(inst.deciders())).flatten();
        let trips = known.map_or(USUAL_TRIPS, |known| (known as f64).clamp(0.0, MOST_TRIPS));
        (inner + Work { alone: 2.0, ..choice }) * often(trips)
    }

    fn access(&self, inst: &Inst, is_masked: bool) -> (f64, f64) {
        let (source, components) = (self.source, (inst.operands.len() - 1 + inst.results.len()) as f64);
        let is_store = inst.op == Op::Store;
        let each = match source.definitions.definition(inst.operands[0]) {
            _ if !source.is_lane_access(inst) => 1.0,
            Some((Op::Element, &[_, component])) if source.shapes.is_uniform(component) => 2.0,
            Some((Op::Element, &[_, ref outer @ .., last, component]))
                if source.shapes.shape(last) == Shape::Strided(1)
                    && outer.iter().chain([&component]).all(|&index| source.shapes.is_uniform(index)) =>
            {
                match self.level {
                    VectorLevel::Avx512 => 2.0,
                    _ if !is_masked => 2.0,
                    VectorLevel::Avx2 if is_store => MASKED_STORE,
                    VectorLevel::Avx2 => 3.0,
                    VectorLevel::Sse2 | VectorLevel::Neon => self.lanes * SCATTER,
                }
            }
            // In a row of each lane's own, a lane by itself would stay within a cache line.
            Some((Op::Element, &[.., last, _]))
                if self.level == VectorLevel::Avx512 && !source.shapes.is_uniform(last) =>
            {
                self.lanes * NATIVE_GATHER
            }
            _ => self.lanes * if is_store { SCATTER } else { GATHER },
        };
        (components, components * each)
    }
}
