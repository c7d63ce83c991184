//! The memory that a launch touches, which tells a device what it need not wait for.

use std::ops::Range;

use qdc_bundle::Footprint;
use qdc_bundle::abi::Slot;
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

impl<'a> Reach<'a> {
    #[inline]
    pub(super) fn new(operands: &'a Operands<'a>, footprint: Option<&'a Footprint>) -> Self {
        Self { operands, footprint }
    }

    pub(crate) fn touched(self) -> Touched {
        let Some(Footprint { read, written }) = self.footprint else {
            return Touched { ranges: smallvec![0..Slot::MAX; 1], written: 1 };
        };
        let ranges = written.iter().chain(read).map(|span| self.operands.range(span)).collect();
        Touched { ranges, written: written.len() }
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
