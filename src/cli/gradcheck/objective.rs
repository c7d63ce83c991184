//! The one number that is differentiated: a weighted sum of the elements that the entry writes.
//!
//! Invariant: the adjoint is seeded with exactly the weights that the sum uses.

use fastrand::Rng;
use itertools::Itertools;

use super::array::{Array, epsilon, scale, weight};
use super::start::Point;
use super::subject::Subject;
use crate::cli::call::{Call, Tensor};
use crate::cli::report::{Outcome, failure};
use crate::diagnostic::Diagnostic;

/// Of its scale, how far an element is displaced to see what follows from it. An `f16` can still tell.
const NUDGE: f64 = 1.0 / 16.0;

pub struct Objective<'a> {
    pub subject: &'a Subject,
    pub point: &'a Point,
    /// For each of the point's arrays, the positions that the entry writes, in order.
    written: Vec<Vec<usize>>,
    outputs: Vec<(&'a Array, Tensor)>,
    /// The most that one term can change while its output rounds to the same float.
    resolution: f64,
}

/// What a displacement of the inputs does to the objective.
#[derive(Clone, Copy)]
pub struct Change {
    pub value: f64,
    /// The error in `value` that comes from storing the outputs. Rounding inside the entry adds to it.
    pub rounding: f64,
    /// Whether every output is exactly as it was.
    pub is_none: bool,
}

impl<'a> Objective<'a> {
    pub fn new(subject: &'a Subject, point: &'a Point, loss: Option<&Array>, rng: &mut Rng) -> Outcome<Self> {
        let written = written(subject, point, rng);
        let (mut outputs, mut resolution) = (Vec::new(), 0f64);
        for (array, written) in point.arrays.iter().zip(&written) {
            if written.is_empty() || loss.is_some_and(|loss| loss.values != array.values) {
                continue;
            }
            let (values, epsilon) = (&point.after.tensors[array.values], epsilon(array.scalar));
            let (scale, mut weights) = (scale(values, written), Tensor::zeros(array.scalar, array.shape.clone()));
            for &at in written {
                // Every term is about 1, so that a large output does not hide a small one.
                let size = values.get(at).abs();
                let balanced = weight(rng) / size.max(scale).clamp(epsilon, epsilon.recip());
                let weight = weights.set(at, if loss.is_some() && values.count() == 1 { 1.0 } else { balanced });
                resolution = resolution.max(epsilon * size * weight.abs());
            }
            outputs.push((array, weights));
        }
        let entry = subject.name();
        match loss {
            Some(Array { name, shape, .. }) if subject.adjoint.is_none() && shape.iter().any(|&it| it != 1) => {
                Err(failure("bad-argument", format!("`{name}` is not the loss of a tape, which is one number")))
            }
            _ if !outputs.is_empty() => Ok(Self { subject, point, written, outputs, resolution }),
            Some(Array { name, .. }) => Err(failure("no-output", format!("`{entry}` does not change `{name}`"))),
            None => {
                let error = Diagnostic::error("no-output", format!("`{entry}` changes no array that has a gradient"));
                Err(subject.blame(error.help("a result has no gradient: add it to a field that has one")).into())
            }
        }
    }

    pub fn written(&self, array: &Array) -> &[usize] {
        let pairs = self.point.arrays.iter().zip(&self.written);
        pairs.into_iter().find(|(it, _)| it.values == array.values).map_or(&[], |(_, written)| written)
    }

    /// That of the coarsest output.
    pub fn epsilon(&self) -> f64 {
        self.outputs.iter().map(|(array, _)| epsilon(array.scalar)).fold(0.0, f64::max)
    }

    /// Gives the state that has the gradients. `prepare` may change them before the adjoint runs.
    pub fn differentiate(&self, prepare: impl FnOnce(&mut Call)) -> Outcome<Call> {
        let mut call = self.point.after.clone();
        if self.subject.adjoint.is_some() {
            self.point.arrays.iter().for_each(|array| call.tensors[array.gradient].bytes_mut().fill(0));
            self.outputs.iter().for_each(|(array, weights)| call.tensors[array.gradient] = weights.clone());
        }
        prepare(&mut call);
        self.subject.run_adjoint(call)
    }

    /// Gives nothing if the entry fails from `displaced`, or has no finite result.
    pub fn change(&self, displaced: Call) -> Option<Change> {
        let after = self.subject.run(displaced).ok()?;
        let (mut value, mut variance, mut is_none) = (0.0, 0.0, true);
        // Term by term, so that those which stay the same add no rounding.
        for (array, weights) in &self.outputs {
            let (new, old) = (&after.tensors[array.values], &self.point.after.tensors[array.values]);
            for at in new.differences(old) {
                let (weight, new, old) = (weights.get(at), new.get(at), old.get(at));
                if weight != 0.0 && new != old {
                    value += weight * (new - old);
                    variance += (weight * new * epsilon(array.scalar)).powi(2);
                    is_none = false;
                }
            }
        }
        value.is_finite().then(|| Change { value, rounding: variance.sqrt().max(self.resolution) / 2.0, is_none })
    }

    /// Whether the entry replaces what it writes of `array`, and nothing depends on what was there.
    pub fn replaces(&self, array: &Array, rng: &mut Rng) -> bool {
        let (Point { arrays, before, after }, written) = (self.point, self.written(array));
        // A sum must notice the change to its first term.
        let size = scale(&before.tensors[array.values], written).max(scale(&after.tensors[array.values], written));
        let mut displaced = before.clone();
        nudge(&mut displaced.tensors[array.values], written, size, rng);
        self.subject.run(displaced).is_ok_and(|displaced| {
            arrays.iter().all(|array| {
                let (new, old) = (&displaced.tensors[array.values], &after.tensors[array.values]);
                // Threads may add in another order.
                let (slack, scale) = (epsilon(array.scalar).powf(2.0 / 3.0), scale(old, self.written(array)));
                let is_near = |at| (new.get(at) - old.get(at)).abs() <= slack * old.get(at).abs().max(scale);
                new.differences(old).into_iter().all(is_near)
            })
        })
    }
}

/// An element may be given the value that it has already, so this also tries from a second point.
fn written(subject: &Subject, Point { arrays, before, after }: &Point, rng: &mut Rng) -> Vec<Vec<usize>> {
    let mut displaced = before.clone();
    for array in arrays {
        let tensor = &mut displaced.tensors[array.values];
        let all = (0..tensor.count()).collect_vec();
        nudge(tensor, &all, scale(tensor, &all), rng);
    }
    let second = subject.run(displaced.clone()).unwrap_or_else(|_| displaced.clone());
    let of = |array: &Array| {
        let changes = |from: &Call, to: &Call| from.tensors[array.values].differences(&to.tensors[array.values]);
        let all = changes(before, after).into_iter().merge(changes(&displaced, &second)).dedup();
        all.filter(|&at| after.tensors[array.values].get(at).is_finite()).collect()
    };
    arrays.iter().map(of).collect()
}

fn nudge(tensor: &mut Tensor, positions: &[usize], scale: f64, rng: &mut Rng) {
    positions.iter().for_each(|&at| _ = tensor.set(at, tensor.get(at) + NUDGE * scale * weight(rng)));
}
