//! A copy for each thread of the arrays that a loop only adds to, so that its updates need not be atomic.
//!
//! The first thread updates the arrays themselves. When the loop is over, the others' copies are added to them.
//!
//! Invariant: between launches, every scalar of a copy is the one that adding changes nothing by.

use std::ops::Range;
use std::{ptr, slice};

use qdc_bundle::Scalar;
use qdc_bundle::abi::Slot;
use smallvec::SmallVec;

use crate::memory::address_of;
use crate::plan::Summed;

/// Copies are merged in pieces of about this size.
const PIECE_BYTES: u64 = 4096;
/// Scalars that no thread has updated are skipped in runs of this many, which leaves their cache lines shared.
const RUN: usize = 32;

/// How many pieces the merging of `arrays` has, and about how many instructions one takes for each copy.
pub(super) fn pieces(arrays: &[Summed]) -> (u64, u32) {
    (arrays.iter().map(Summed::bytes).sum::<u64>().div_ceil(PIECE_BYTES).max(1), PIECE_BYTES as u32 / 4)
}

/// One thread's.
#[derive(Default)]
pub(super) struct Copies {
    /// For integers, `f32` and `f64`.
    memory: [Vec<u64>; 3],
    /// The launch's arguments, with the addresses of the copies.
    block: Vec<Slot>,
    is_used: bool,
}

/// Which part of [`Copies::memory`] holds a scalar, and a word of those that adding changes nothing by.
fn kind(scalar: Scalar) -> (usize, u64) {
    match scalar {
        Scalar::F32 => (1, u64::from((-0.0f32).to_bits()) * (1 << 32 | 1)),
        Scalar::F64 => (2, (-0.0f64).to_bits()),
        _ => (0, 0),
    }
}

impl Copies {
    /// The arguments that make a task update these copies, unless there is no memory for them.
    pub(super) fn lend(&mut self, block: &[Slot], arrays: &[Summed]) -> Option<*const Slot> {
        let (mut ends, mut starts) = ([0; 3], SmallVec::<[usize; 4]>::new());
        for array in arrays {
            let (part, nothing) = kind(array.scalar);
            starts.push(ends[part]);
            ends[part] += array.bytes().div_ceil(8) as usize;
            if let missing @ 1.. = ends[part].saturating_sub(self.memory[part].len()) {
                self.memory[part].try_reserve_exact(missing).ok()?;
                self.memory[part].resize(ends[part], nothing);
            }
        }
        block.clone_into(&mut self.block);
        for (array, start) in arrays.iter().zip(starts) {
            self.block[array.slot] =
                address_of(self.memory[kind(array.scalar).0].as_mut_ptr().wrapping_add(start).cast());
        }
        Some(self.block.as_ptr())
    }

    pub(super) fn note_use(&mut self) {
        self.is_used = true;
    }

    /// The arguments that were lent, if they have been used since this was last asked.
    pub(super) fn take_used(&mut self) -> Option<&[Slot]> {
        std::mem::take(&mut self.is_used).then_some(&self.block)
    }
}

/// Moves some of the [`pieces`] of the copies that `block` points to into `arrays`.
///
/// # Safety
///
/// `block` must have been lent for `arrays`, which must be valid. Nothing else may be using these pieces of either.
pub(super) unsafe fn merge(arrays: &[Summed], block: &[Slot], some: &Range<u64>) {
    let (all, _) = pieces(arrays);
    for array in arrays {
        let [start, end] = [some.start, some.end].map(|piece| (array.scalars() * piece / all) as usize);
        let addresses = [array.memory.start, block[array.slot]];
        // SAFETY: by this function's contract.
        unsafe {
            match array.scalar {
                Scalar::F32 => drain(addresses, start..end, (-0.0f32).to_bits(), |x, y| {
                    (f32::from_bits(x) + f32::from_bits(y)).to_bits()
                }),
                Scalar::F64 => drain(addresses, start..end, (-0.0f64).to_bits(), |x, y| {
                    (f64::from_bits(x) + f64::from_bits(y)).to_bits()
                }),
                Scalar::I32 | Scalar::U32 => drain(addresses, start..end, 0, u32::wrapping_add),
                _ => drain(addresses, start..end, 0, u64::wrapping_add),
            }
        }
    }
}

/// # Safety
///
/// Both `addresses`, an array's and a copy's, must be of scalars whose bits are a `T`, for its sole use in `range`.
unsafe fn drain<T: Copy + Eq>(addresses: [Slot; 2], range: Range<usize>, nothing: T, add: impl Fn(T, T) -> T) {
    if range.is_empty() {
        return;
    }
    // SAFETY: by this function's contract.
    let [totals, parts] = addresses.map(|address| unsafe {
        slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut::<T>(address as usize).add(range.start), range.len())
    });
    let drain_run = |totals: &mut [T], parts: &mut [T]| {
        if parts.iter().fold(false, |any, &part| any | (part != nothing)) {
            totals
                .iter_mut()
                .zip(parts)
                .for_each(|(total, part)| *total = add(*total, std::mem::replace(part, nothing)));
        }
    };
    let ((total_runs, last_totals), (part_runs, last_parts)) =
        (totals.as_chunks_mut::<RUN>(), parts.as_chunks_mut::<RUN>());
    total_runs.iter_mut().zip(part_runs).for_each(|(totals, parts)| drain_run(totals, parts));
    drain_run(last_totals, last_parts);
}
