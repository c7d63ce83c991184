//! Takes the subscripts of an `element` apart, so that neighbouring accesses share the work of their addresses.

use super::address::{Address, Index};
use super::emit;
use super::function::Lowering;
use crate::analysis::{Definer, Subscript};
use crate::ir::{Op, ScalarOp, Type, Value};

/// As far as a stencil reaches.
const MAX_DISPLACEMENT: i32 = 64;
/// The vectoriser's strided values are no deeper, and a search with no limit could take for ever.
const MAX_RAMP_DEPTH: u32 = 3;

impl<'c> Lowering<'_, 'c> {
    /// `operands` are those of an `element`.
    pub(super) fn address(&self, operands: &[Value]) -> Address<'c> {
        let buffer = &self.buffers[&operands[0]];
        // A sum that has wrapped is out of bounds, unless it has wrapped downwards into the very end of a huge axis.
        let lowest = if buffer.scalars.is_some_and(|it| it <= i32::MAX / 2) { -MAX_DISPLACEMENT } else { -1 };
        let index = |&index: &Value| {
            let (base, offset) = match Subscript::of(&self.definitions, index) {
                Subscript { base: Some(base), offset }
                    if (lowest..=MAX_DISPLACEMENT).contains(&offset) && !self.e.platform.is_gpu() =>
                {
                    (base, offset)
                }
                _ => (index, 0),
            };
            let lanes = self.function.types[base].lanes();
            let ramp = (0..lanes).map(|lane| self.lane_of_ramp(base, lane, MAX_RAMP_DEPTH));
            Index { base: self.lowered(&[base])[0], offset, ramp: (lanes > 1).then(|| ramp.collect()).flatten() }
        };
        self.e.address(buffer, operands[1..].iter().map(index).collect())
    }

    /// The pointer of each lane.
    pub(super) fn pointers(&self, pointer: Value) -> Vec<emit::Value<'c>> {
        let ty = self.function.types[pointer];
        match self.definitions.definition(pointer) {
            Some((Op::Element, operands)) => self.e.each_pointer(&self.address(operands), ty),
            _ => (0..ty.lanes().into()).map(|lane| self.e.extract(self.lowered(&[pointer])[0], lane, ty)).collect(),
        }
    }

    /// One lane of `value`, if that can be computed with no vector.
    fn lane_of_ramp(&self, value: Value, lane: u8, depth: u32) -> Option<emit::Value<'c>> {
        match self.definitions.definition(value)? {
            (Op::Splat, one) => Some(self.lowered(one)[0]),
            (Op::LaneIds, _) => Some(self.e.number(Type::INDEX, lane.into())),
            (Op::Scalar(op @ (ScalarOp::Add | ScalarOp::Mul)), &[x, y]) if depth > 0 => {
                let operands = [self.lane_of_ramp(x, lane, depth - 1)?, self.lane_of_ramp(y, lane, depth - 1)?];
                Some(self.e.scalar(op, Type::INDEX, &operands))
            }
            _ => None,
        }
    }
}
