//! Chooses what to compare in each array, and compares it.
//!
//! Invariant: the runs of the entry do not grow with an array, but for the logarithm of its size when it is wrong. One
//! random direction takes in every element, and a sample of them is checked one by one.

use std::collections::BTreeSet;

use fastrand::Rng;
use itertools::Itertools;

use super::array::{Array, epsilon, mean_size, scale, weight};
use super::objective::{Change, Objective};
use super::slope::{Estimate, Steps, Test, Verdict};
use crate::cli::call::{Call, Tensor};
use crate::cli::report::Outcome;

#[derive(clap::Args)]
pub struct Tolerance {
    /// The error to allow, as a part of an element's gradient or of its array's mean, whichever is larger
    /// [default: 0.1 for f16, 0.005 for f32, 6e-6 for f64]
    #[arg(long, value_name = "X", value_parser = tolerance)]
    rtol: Option<f64>,
    /// An error to allow besides
    #[arg(long, value_name = "X", default_value = "0", value_parser = tolerance)]
    atol: f64,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|it| (0.0..f64::INFINITY).contains(it))
        .ok_or("a tolerance is a number, and cannot be negative")
}

pub struct Comparison {
    pub gradient: f64,
    pub difference: Estimate,
    pub tolerance: f64,
    pub verdict: Verdict,
}

impl Comparison {
    pub fn error(&self) -> f64 {
        (self.gradient - self.difference.slope).abs()
    }

    /// Orders comparisons from the best to the worst. An error that is NaN is the greatest.
    pub fn gravity(&self) -> (Verdict, u64) {
        // Floats without a sign have the order of their bits.
        (self.verdict, self.error().to_bits())
    }
}

pub struct Survey<'a> {
    pub array: &'a Array,
    /// How many of its elements are inputs. One that the entry only replaces is not.
    pub inputs: usize,
    /// Along a random direction, if there are several inputs.
    pub whole: Option<Comparison>,
    pub elements: Vec<(usize, Comparison)>,
    /// An element that the entry replaces, whose gradient the adjoint does not clear.
    pub uncleared: Option<usize>,
    /// An element that the entry only reads, whose gradient the adjoint does not add to.
    pub assigned: Option<usize>,
}

pub struct Surveyor<'a> {
    objective: &'a Objective<'a>,
    tolerance: &'a Tolerance,
    samples: usize,
    rng: Rng,
    /// The state after the adjoint.
    differentiated: Call,
}

/// How far to move the element at each of some positions, for a step of 1.
type Direction = [(usize, f64)];

/// What the comparisons in one array share.
struct Input<'a> {
    array: &'a Array,
    values: &'a Tensor,
    gradient: &'a Tensor,
    value_scale: f64,
    gradient_scale: f64,
}

impl<'a> Surveyor<'a> {
    pub fn new(objective: &'a Objective, tolerance: &'a Tolerance, samples: usize, rng: Rng) -> Outcome<Self> {
        Ok(Self { objective, tolerance, samples, rng, differentiated: objective.differentiate(|_| {})? })
    }

    pub fn survey(&mut self, array: &'a Array) -> Survey<'a> {
        let (objective, mut rng) = (self.objective, self.rng.fork());
        let values = &objective.point.before.tensors[array.values];
        let gradient = &self.differentiated.tensors[array.gradient];
        let written = objective.written(array);
        let replaced = if !written.is_empty() && objective.replaces(array, &mut rng) { written } else { &[] };
        let is_input = |at: &usize| replaced.binary_search(at).is_err() && values.get(*at).is_finite();
        let positions = (0..values.count()).filter(is_input).collect_vec();
        let gradient_scale = mean_size(positions.iter().map(|&at| gradient.get(at)));
        let input = Input { array, values, gradient, value_scale: scale(values, &positions), gradient_scale };

        let direction = positions.iter().map(|&at| (at, weight(&mut rng))).collect_vec();
        let whole = (positions.len() > 1).then(|| self.compare(&input, &direction));
        let overall = whole.as_ref().map(|it| it.verdict);
        let compare_at = |at| (at, self.compare(&input, &[(at, 1.0)]));
        let sample =
            if overall == Some(Verdict::Flat) { BTreeSet::new() } else { self.sample(gradient, &positions, &mut rng) };
        let mut elements = sample.iter().copied().map(compare_at).collect_vec();
        let is_unexplained =
            overall > Some(Verdict::Agrees) && elements.iter().all(|it| it.1.verdict != Verdict::Differs);
        if is_unexplained && sample.len() < positions.len() {
            elements.extend(Some(self.culprit(&input, &direction)).filter(|at| !sample.contains(at)).map(compare_at));
        }

        let mut survey = Survey { array, inputs: positions.len(), whole, elements, uncleared: None, assigned: None };
        if objective.subject.adjoint.is_some() {
            survey.uncleared = replaced.iter().copied().find(|&at| gradient.get(at) != 0.0);
            let only_read = positions.into_iter().filter(|at| written.binary_search(at).is_err());
            survey.assigned = self.assigned(&input, &only_read.collect_vec());
        }
        survey
    }

    /// Faults gather at the ends of an array and show most where the gradient is large. The rest are drawn at random.
    fn sample(&self, gradient: &Tensor, positions: &[usize], rng: &mut Rng) -> BTreeSet<usize> {
        let largest =
            positions.iter().k_largest_by_key(self.samples.div_ceil(4), |&&at| gradient.get(at).abs().to_bits());
        let mut drawn = rng.choose_multiple(positions, self.samples.min(positions.len()));
        rng.shuffle(&mut drawn);
        largest
            .chain(positions.first())
            .chain(positions.last())
            .chain(drawn)
            .copied()
            .unique()
            .take(self.samples)
            .collect()
    }

    /// Follows the worse half of `direction` down to one element.
    fn culprit(&self, input: &Input, mut direction: &Direction) -> usize {
        while direction.len() > 1 {
            let (first, second) = direction.split_at(direction.len() / 2);
            let [ours, theirs] = [first, second].map(|half| self.compare(input, half).gravity());
            direction = if ours >= theirs { first } else { second };
        }
        direction[0].0
    }

    /// Runs the adjoint again with something in the gradient already, and finds where that is lost.
    fn assigned(&self, Input { array, gradient, gradient_scale, .. }: &Input, positions: &[usize]) -> Option<usize> {
        if positions.is_empty() {
            return None;
        }
        let earlier = |at| gradient.get(at).abs().max(*gradient_scale).max(1.0);
        let fill =
            |call: &mut Call| positions.iter().for_each(|&at| _ = call.tensors[array.gradient].set(at, earlier(at)));
        let again = self.objective.differentiate(fill).ok()?;
        let is_lost =
            |&at: &usize| (again.tensors[array.gradient].get(at) - gradient.get(at)).abs() < earlier(at) / 4.0;
        positions.iter().copied().find(is_lost)
    }

    fn compare(&self, input: &Input, direction: &Direction) -> Comparison {
        let (Input { array, values, gradient, .. }, point) = (input, self.objective.point);
        let terms = || direction.iter().map(|&(at, distance)| gradient.get(at) * distance);
        let claim: f64 = terms().sum();
        // The claim itself will not do, because its terms may cancel.
        let size = terms().filter(|term| term.is_finite()).fold(0.0, f64::hypot).max(input.gradient_scale);
        let rtol = self.tolerance.rtol.unwrap_or(self.objective.epsilon().max(epsilon(array.scalar)).cbrt());
        let test = Test { claim, tolerance: self.tolerance.atol + rtol * size };

        let size_in = |tensor: &Tensor| mean_size(direction.iter().map(|&(at, _)| tensor.get(at)));
        let scale = size_in(values).max(input.value_scale);
        let longest = scale.max(size_in(&point.after.tensors[array.values])).max(1.0) / 2.0;
        let steps = Steps { longest, first: scale / 8.0, shortest: scale * 4.0 * epsilon(array.scalar) };
        let (verdict, unclaimed) = test.run(&steps, |step| {
            let (mut displaced, mut claimed) = (point.before.clone(), 0.0);
            for &(at, distance) in direction {
                // By the step that is really taken, after rounding.
                let taken = displaced.tensors[array.values].set(at, values.get(at) + step * distance) - values.get(at);
                claimed += if claim.is_finite() { gradient.get(at) * taken } else { 0.0 };
            }
            self.objective.change(displaced).map(|change| Change { value: change.value - claimed, ..change })
        });
        let slope = unclaimed.slope + if claim.is_finite() { claim } else { 0.0 };
        Comparison { gradient: claim, difference: Estimate { slope, ..unclaimed }, tolerance: test.tolerance, verdict }
    }
}
