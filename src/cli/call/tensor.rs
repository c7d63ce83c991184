//! The data that a command passes to a kernel and takes from it.

use std::fmt;

use itertools::Itertools;
use qdc_bundle::{Element, Scalar};

use crate::ir::Const;

/// Dense and row-major. The shape is as NumPy has it: an array's axes, then those of its element.
#[derive(Clone)]
pub struct Tensor {
    pub scalar: Scalar,
    pub shape: Vec<usize>,
    /// Words, so that every scalar is aligned.
    words: Vec<u64>,
}

impl Tensor {
    pub fn zeros(scalar: Scalar, shape: Vec<usize>) -> Self {
        let size = shape.iter().product::<usize>() * scalar.bytes();
        Self { scalar, shape, words: vec![0; size.div_ceil(size_of::<u64>())] }
    }

    pub fn from_bytes(scalar: Scalar, shape: Vec<usize>, bytes: &[u8]) -> Self {
        let mut tensor = Self::zeros(scalar, shape);
        tensor.bytes_mut().copy_from_slice(bytes);
        tensor
    }

    pub fn from_scalars(element: &Element, scalars: &[Const]) -> Self {
        let bytes =
            scalars.iter().flat_map(|value| value.bits().to_le_bytes().into_iter().take(element.scalar.bytes()));
        Self::from_bytes(element.scalar, full_shape(&[], element), &bytes.collect_vec())
    }

    /// How many scalars it holds.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn size(&self) -> usize {
        self.count() * self.scalar.bytes()
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.size()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let size = self.size();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size]
    }

    pub fn scalars(&self) -> impl Iterator<Item = Const> {
        self.bytes().chunks(self.scalar.bytes()).map(|bytes| Const::from_bytes(self.scalar, bytes))
    }

    pub fn get(&self, at: usize) -> f64 {
        let size = self.scalar.bytes();
        Const::from_bytes(self.scalar, &self.bytes()[at * size..][..size]).as_float()
    }

    /// Returns `value` as it has been rounded.
    pub fn set(&mut self, at: usize, value: f64) -> f64 {
        let (size, value) = (self.scalar.bytes(), Const::float(self.scalar, value));
        self.bytes_mut()[at * size..][..size].copy_from_slice(&value.bits().to_le_bytes()[..size]);
        value.as_float()
    }

    /// The positions at which its bits are not those of `other`, which has its type and shape.
    pub fn differences(&self, other: &Self) -> Vec<usize> {
        // Most of an array is usually the same, and whole blocks compare quickly.
        const BLOCK: usize = 64;
        let size = self.scalar.bytes();
        let unequal = |ours: &[u8], theirs: &[u8], size| {
            ours.chunks(size).zip(theirs.chunks(size)).positions(|(ours, theirs)| ours != theirs).collect_vec()
        };
        let within = |block: usize| {
            let bytes = block * BLOCK * size..((block + 1) * BLOCK * size).min(self.size());
            let own = unequal(&self.bytes()[bytes.clone()], &other.bytes()[bytes], size);
            own.into_iter().map(move |at| block * BLOCK + at)
        };
        unequal(self.bytes(), other.bytes(), BLOCK * size).into_iter().flat_map(within).collect()
    }
}

pub fn full_shape(axes: &[u32], element: &Element) -> Vec<usize> {
    axes.iter().chain(&element.shape).map(|&extent| extent as usize).collect()
}

/// As Python writes a number or nested lists.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |value: Const| match value.scalar() {
            Scalar::U1 => if value.is_true() { "True" } else { "False" }.to_owned(),
            _ if value.as_float().is_nan() => "nan".to_owned(),
            _ => value.to_string(),
        };
        let nest =
            |items: Vec<String>, &extent| items.chunks(extent).map(|row| format!("[{}]", row.join(", "))).collect();
        f.write_str(&self.shape.iter().rfold(self.scalars().map(number).collect(), nest).concat())
    }
}
