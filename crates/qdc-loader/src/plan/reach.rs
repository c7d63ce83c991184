//! The memory that a launch touches, which tells a device what it need not wait for.

use std::ops::Range;

use qdc_bundle::abi::Slot;
use qdc_bundle::{Footprint, Scalar, Sum};
use smallvec::{SmallVec, smallvec};

use super::operands::Operands;

/// It costs nothing until it is asked.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    operands: &'a Operands<'a>,
    footprint: Option<&'a Footprint>,
}

pub(crate) struct Touched {
    /// Those that are written come first.
    ranges: SmallVec<[Range<Slot>; 16]>,
    written: usize,
}

/// An array that a launch only adds to, as in [`Sum`].
pub(crate) struct Summed {
    pub(crate) memory: Range<Slot>,
    pub(crate) slot: usize,
    pub(crate) scalar: Scalar,
    pub(crate) updates: u32,
}

impl Summed {
    pub(crate) fn bytes(&self) -> u64 {
        self.memory.end - self.memory.start
    }

    pub(crate) fn scalars(&self) -> u64 {
        self.bytes() / self.scalar.bytes() as u64
    }
}

impl<'a> Reach<'a> {
    #[inline]
    pub(super) fn new(operands: &'a Operands<'a>, footprint: Option<&'a Footprint>) -> Self {
        Self { operands, footprint }
    }

    pub(crate) fn touched(self) -> Touched {
        let Some(Footprint { read, written, .. }) = self.footprint else {
            return Touched { ranges: smallvec![0..Slot::MAX; 1], written: 1 };
        };
        let ranges = written.iter().chain(read).map(|span| self.operands.range(span)).collect();
        Touched { ranges, written: written.len() }
    }

    /// There are none if any of them overlaps another array.
    pub(crate) fn summed(self) -> Option<SmallVec<[Summed; 4]>> {
        let sums = &self.footprint.filter(|footprint| !footprint.summed.is_empty())?.summed;
        let Touched { ranges, .. } = self.touched();
        let summed = |&Sum { span, slot, scalar, updates }: &Sum| {
            let memory = ranges[span as usize].clone();
            let is_apart = ranges.iter().zip(0..).all(|(other, at)| at == span || !overlap(other, &memory));
            is_apart.then_some(Summed { memory, slot: slot as usize, scalar, updates })
        };
        sums.iter().map(summed).collect()
    }
}

impl Touched {
    /// Whether either writes what the other touches.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        let disturbs =
            |a: &Self, b: &Self| a.ranges[..a.written].iter().any(|a| b.ranges.iter().any(|b| overlap(a, b)));
        disturbs(self, other) || disturbs(other, self)
    }
}

#[inline]
pub(super) fn overlap(a: &Range<Slot>, b: &Range<Slot>) -> bool {
    a.start < b.end && b.start < a.end
}
