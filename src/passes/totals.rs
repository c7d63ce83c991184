//! The private totals that stand in for [`Op::Accumulate`] while a thread runs its share of a loop.
//!
//! The total of an `f16` is an `f32` until it is published: an `f16` stops counting ones at 2048.

use indexmap::IndexMap;

use super::half::computed_in;
use crate::ir::{Builder, Const, Op, Scalar, ScalarOp, Type, Value};

/// For each pointer and op that is accumulated: a local for each number of lanes on which the body is emitted.
#[derive(Default)]
pub struct Totals(IndexMap<(Value, ScalarOp), IndexMap<u8, Value>>);

/// All that has been accumulated with `op` for `pointer`.
pub struct Total {
    pub pointer: Value,
    pub op: ScalarOp,
    pub value: Value,
}

pub fn identity(op: ScalarOp, scalar: Scalar) -> Const {
    op.identity(scalar).expect("an atomic op has an identity")
}

impl Totals {
    /// Adds `value` to its total, in the lanes that `mask` allows.
    pub fn add(&mut self, b: &mut Builder, op: ScalarOp, pointer: Value, value: Value, mask: Option<Value>) {
        let value = b.cast(value, computed_in(b.ty(value).scalar()));
        let ty = b.ty(value);
        let total = *self.0.entry((pointer, op)).or_default().entry(ty.lanes()).or_insert_with(|| {
            b.hoisted(|b| {
                let local = b.local(ty.scalar(), ty.lanes().into());
                let (total, start) = (b.component(local, 0), b.repeated(identity(op, ty.scalar()), ty.lanes()));
                b.store(total, &[start]);
                total
            })
        });
        let old = b.value(Op::Load, &[total], ty);
        let new = b.scalar(op, &[old, value]);
        let new = mask.map_or(new, |mask| b.select(mask, new, old));
        b.store(total, &[new]);
    }

    pub fn collect(self, b: &mut Builder) -> Vec<Total> {
        let collect = |((pointer, op), totals): (_, IndexMap<u8, Value>)| {
            let scalar = computed_in(b.ty(pointer).scalar());
            let nothing = b.constant(identity(op, scalar));
            let value = totals.into_iter().fold(nothing, |sum, (lanes, total)| {
                let lanes = b.value(Op::Load, &[total], Type::of(scalar).with_lanes(lanes));
                let total = b.reduce(op, lanes);
                b.scalar(op, &[total, sum])
            });
            Total { pointer, op, value }
        };
        self.0.into_iter().map(collect).collect()
    }
}

impl Total {
    pub fn publish(self, b: &mut Builder) {
        let nothing = identity(self.op, b.ty(self.value).scalar());
        // If no iteration updated it, the pointer may well be out of bounds.
        let is_news = if nothing.as_float().is_nan() {
            b.scalar(ScalarOp::Eq, &[self.value, self.value])
        } else {
            let bits = [self.value, b.constant(nothing)].map(|value| b.bits(value));
            b.scalar(ScalarOp::Ne, &bits)
        };
        b.when(is_news, |b| {
            let value = b.cast(self.value, b.ty(self.pointer).scalar());
            b.atomic(self.op, self.pointer, &[value]);
        });
    }
}
