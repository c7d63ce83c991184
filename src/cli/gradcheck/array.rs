//! An array that has a gradient, and the arithmetic of its floats.

use fastrand::Rng;
use itertools::Itertools;
use qdc_bundle::Scalar;

use crate::cli::call::Tensor;

pub struct Array {
    pub name: String,
    pub scalar: Scalar,
    pub shape: Vec<usize>,
    /// The index of the first element on each axis, where it may not be zero.
    pub offset: Vec<i32>,
    /// Positions among the tensors of a call.
    pub values: usize,
    pub gradient: usize,
    pub is_given: bool,
}

impl Array {
    /// The scalar at a position in memory, as `x[2, 0]`.
    pub fn element(&self, mut at: usize) -> String {
        let mut index = vec![0; self.shape.len()];
        for (axis, extent) in self.shape.iter().enumerate().rev() {
            index[axis] = (at % extent) as i64 + i64::from(self.offset.get(axis).copied().unwrap_or(0));
            at /= extent;
        }
        if index.is_empty() { self.name.clone() } else { format!("{}[{}]", self.name, index.iter().join(", ")) }
    }
}

/// The gap between 1 and the next float.
pub fn epsilon(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F16 => half::f16::EPSILON.into(),
        Scalar::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// The mean magnitude of those that are finite.
pub fn mean_size(numbers: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        numbers.filter(|it| it.is_finite()).fold((0.0, 0), |(sum, count), it| (sum + it.abs(), count + 1));
    sum / count.max(1) as f64
}

/// The scale on which the numbers at `positions` vary. Zeros have no scale of their own.
pub fn scale(tensor: &Tensor, positions: &[usize]) -> f64 {
    Some(mean_size(positions.iter().map(|&at| tensor.get(at)))).filter(|size| size.is_normal()).unwrap_or(1.0)
}

/// Of either sign, and between a half and one in size, so that nothing it multiplies is lost among the rest.
pub fn weight(rng: &mut Rng) -> f64 {
    (1.0 + rng.f64()) * if rng.bool() { 0.5 } else { -0.5 }
}
