//! Tests whether a function of one number has a slope of zero at zero, by central differences.
//!
//! No one step suits every function, so this goes down a ladder of them. Any three in a row give an [`Estimate`].
//!
//! Invariant: an estimate's error allows for curvature, for rounding, and for a kink at zero or within the steps.

use itertools::{Itertools, iproduct};

use super::objective::Change;

/// Between one step and the next. It is irrational, since the rounding errors of steps in a simple ratio can line up
/// and look like a slope.
const RATIO: f64 = std::f64::consts::E;
const MAX_STEPS: usize = 48;
/// How many times its estimated error a difference may really have.
const MARGIN: f64 = 4.0;
/// How many estimates measure the function's noise.
const NOISE_SAMPLES: usize = 4;
/// Noise that is within this factor of the outputs' own rounding is taken to be rounding too.
const ROUNDING_GROWTH: f64 = 100.0;

pub struct Steps {
    pub longest: f64,
    /// Where to begin. Longer steps are a last resort, since they may leave the function's domain.
    pub first: f64,
    pub shortest: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No output moves, and none is claimed to.
    Flat,
    Agrees,
    Inconclusive,
    Differs,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub slope: f64,
    pub error: f64,
}

/// The function is the objective's change, less `claim` times the step.
pub struct Test {
    pub claim: f64,
    pub tolerance: f64,
}

/// The function at one step each way.
#[derive(Clone, Copy)]
struct Rung {
    step: f64,
    ahead: Change,
    behind: Change,
}

type Side = fn(&Rung) -> Change;
const SIDES: [Side; 2] = [|rung| rung.ahead, |rung| rung.behind];

/// What three rungs say.
struct Fit {
    slope: f64,
    /// How far they are from a smooth function, as a slope.
    misfit: f64,
    /// Whether none of them moves an output.
    is_flat: bool,
    /// The last of them.
    rung: Rung,
}

impl Test {
    pub fn run(&self, steps: &Steps, function: impl Fn(f64) -> Option<Change>) -> (Verdict, Estimate) {
        let rung = |&step: &f64| function(step).and_then(|ahead| Some(Rung { step, ahead, behind: function(-step)? }));
        let ladder = std::iter::successors(Some(steps.longest), |step| Some(step / RATIO));
        let (longer, usual): (Vec<_>, Vec<_>) =
            ladder.take_while(|&step| step >= steps.shortest).partition(|&step| step > steps.first);

        let mut rungs = Vec::new();
        for step in usual.iter().take(MAX_STEPS) {
            rungs.push(rung(step));
            let Some(fit) = rungs.last_chunk().and_then(Fit::new) else { continue };
            if self.claim == 0.0 && fit.rung.is_flat() && has_flat_side(&rungs) {
                return (Verdict::Flat, Estimate { slope: 0.0, error: 0.0 });
            }
            if self.accepts(fit.estimate(0.0)) {
                return (Verdict::Agrees, fit.estimate(0.0));
            }
        }
        rungs.splice(..0, longer[longer.len().saturating_sub(MAX_STEPS)..].iter().map(rung));
        self.judge(&rungs)
    }

    fn accepts(&self, Estimate { slope, error }: Estimate) -> bool {
        self.claim.is_finite() && slope.abs() + error <= self.tolerance
    }

    /// Whether the claim holds to one side, as it does beside a jump. Long steps would take many jumps for a slope.
    fn holds_on_a_side(&self, rungs: &[Option<Rung>]) -> bool {
        let holds = |rung: &Option<Rung>, side: Side| {
            rung.is_some_and(|rung| {
                let (Change { value, rounding, is_none }, step) = (side(&rung), rung.step);
                !is_none && self.accepts(Estimate { slope: value / step, error: rounding / step })
            })
        };
        iproduct!(rungs.windows(3), SIDES).any(|(three, side)| three.iter().all(|rung| holds(rung, side)))
    }

    /// `rungs` are the whole ladder, from the top.
    fn judge(&self, rungs: &[Option<Rung>]) -> (Verdict, Estimate) {
        let fits = rungs.array_windows().filter_map(Fit::new).collect_vec();
        // At the shortest steps that move an output, curvature is gone, and what misfit remains is noise.
        let has_flat_side = has_flat_side(rungs);
        let moving =
            fits.iter().filter(|fit| !if has_flat_side { fit.rung.is_flat() } else { fit.is_flat }).collect_vec();
        let shortest = moving.iter().rev().take(NOISE_SAMPLES.min(moving.len().div_ceil(2)));
        let noise = shortest.map(|fit| fit.misfit * fit.rung.step).fold(0.0, f64::max);
        // A long step can pass over a narrow feature, so a short one that contradicts it has the last word.
        let best = fits.iter().map(|fit| (fit, fit.estimate(noise))).reduce(|long, short| {
            let contradicts = (long.1.slope - short.1.slope).abs() > long.1.error + short.1.error;
            if contradicts || short.1.error < long.1.error { short } else { long }
        });
        let Some((fit, estimate @ Estimate { slope, error })) = best else {
            return (Verdict::Inconclusive, Estimate { slope: f64::NAN, error: f64::INFINITY });
        };
        // A function that varies faster than the shortest step, as a chaotic one does, is all noise.
        let whole_slope = if self.claim.is_finite() { self.claim + slope } else { slope };
        let is_resolved = whole_slope.abs() > MARGIN * error || noise <= ROUNDING_GROWTH * fit.rung.rounding();
        let differs = !self.claim.is_finite() || slope.abs() > self.tolerance + MARGIN * error;
        let verdict = match () {
            () if self.accepts(estimate) => Verdict::Agrees,
            () if differs && is_resolved && !self.holds_on_a_side(rungs) => Verdict::Differs,
            () => Verdict::Inconclusive,
        };
        (verdict, estimate)
    }
}

/// Rounding also makes a function flat, but on both sides alike, and only over short steps.
fn has_flat_side(rungs: &[Option<Rung>]) -> bool {
    SIDES.iter().any(|side| rungs.iter().flatten().all(|rung| side(rung).is_none))
}

impl Rung {
    fn is_flat(&self) -> bool {
        self.ahead.is_none && self.behind.is_none
    }

    fn rounding(&self) -> f64 {
        self.ahead.rounding.max(self.behind.rounding)
    }
}

impl Fit {
    fn new(rungs: &[Option<Rung>; 3]) -> Option<Self> {
        let rungs = [rungs[0]?, rungs[1]?, rungs[2]?];
        // Richardson's extrapolation to a step of zero, which removes one power of the step.
        let without = |power, long: f64, short: f64| short + (short - long) / (RATIO.powi(power) - 1.0);
        // The mean of the two one-sided slopes has even powers of the step.
        let [a, b, c] = rungs.map(|it| (it.ahead.value - it.behind.value) / (2.0 * it.step));
        let (rough, slope) = (without(2, a, b), without(2, b, c));
        // Half the gap between them has odd powers, and is left with the size of a kink.
        let [a, b, c] = rungs.map(|it| (it.ahead.value + it.behind.value) / (2.0 * it.step));
        let kink = without(3, without(1, a, b), without(1, b, c));
        Some(Self {
            slope,
            misfit: (slope - rough).abs() + kink.abs(),
            is_flat: rungs.iter().all(Rung::is_flat),
            rung: rungs[2],
        })
    }

    /// `noise` is how far the function's values may be off.
    fn estimate(&self, noise: f64) -> Estimate {
        Estimate { slope: self.slope, error: self.misfit + noise.max(self.rung.rounding()) / self.rung.step }
    }
}
