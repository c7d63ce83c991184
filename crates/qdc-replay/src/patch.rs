//! A change to an array: some runs of its scalars, and their new bits.
//!
//! Invariant: every run that is handed out lies within both the file and the array.

use qdc_loader::Scalar;
use serde::Deserialize;

use crate::Error;

/// Where it starts in the file of patches.
#[derive(Clone, Copy, Deserialize)]
pub struct Patch(usize);

impl Patch {
    /// The offset and the bytes of each run, in an array of `size` bytes.
    pub fn runs(self, file: &[u8], scalar: Scalar, size: usize) -> Result<Vec<(usize, &[u8])>, Error> {
        let read = || {
            let word = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize;
            let (count, rest) = file.get(self.0..)?.split_first_chunk()?;
            let (edges, mut rest) = rest.split_at_checked(word(count).checked_mul(8)?)?;
            let runs = edges.as_chunks::<4>().0.as_chunks::<2>().0.iter().map(|edges| {
                let [start, end] = edges.map(|edge| word(&edge).saturating_mul(scalar.bytes()));
                let bytes = rest.split_off(..end.checked_sub(start)?)?;
                (end <= size).then_some((start, bytes))
            });
            runs.collect::<Option<_>>()
        };
        read().ok_or_else(|| Error::Mismatch(format!("the patch at byte {} does not fit its array", self.0)))
    }

    pub fn apply(self, file: &[u8], contents: &mut Contents) -> Result<(), Error> {
        for (offset, bytes) in self.runs(file, contents.scalar, contents.size)? {
            contents.bytes_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }
}

/// An array in the host's memory.
#[derive(Clone)]
pub struct Contents {
    pub scalar: Scalar,
    /// With the axes of its element.
    pub shape: Vec<usize>,
    size: usize,
    /// Words, so that every scalar is aligned.
    words: Vec<u64>,
}

impl Contents {
    pub fn zeros(scalar: Scalar, shape: Vec<usize>) -> Result<Self, Error> {
        let size = shape.iter().try_fold(scalar.bytes(), |size, &extent| size.checked_mul(extent));
        let zeros = size.and_then(|size| bytemuck::try_zeroed_vec(size.div_ceil(size_of::<u64>())).ok());
        let (size, words) =
            size.zip(zeros).ok_or_else(|| Error::Mismatch(format!("no array has the shape {shape:?}")))?;
        Ok(Self { scalar, shape, size, words })
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.size]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.size]
    }
}
