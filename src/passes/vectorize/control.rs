//! Branches and loops. Where all lanes agree they stay as they are; where lanes may part, masks take their place.

use qdc_bundle::VectorLevel;

use super::widen::Widen;
use crate::analysis::{Definer, Shape};
use crate::ir::{Builder, Inst, Op, Region, Scalar, ScalarOp, Type, Value, Values};

/// An arm of at most this many pure ops is cheaper to run than to skip.
const MAX_UNGUARDED: usize = 12;
/// The parts of a condition may be shared, so taking it all apart could take for ever.
const MAX_CONJUNCT_DEPTH: u32 = 3;

impl<'a> Widen<'_, 'a> {
    pub(super) fn control(&mut self, inst: &'a Inst) -> Values {
        match inst.op {
            _ if self.lanes == 1 || !self.source.shapes.diverges(inst) => self.coherent(inst),
            Op::If => self.divergent_if(inst),
            _ => self.divergent_loop(inst),
        }
    }

    pub(super) fn coherent(&mut self, inst: &'a Inst) -> Values {
        let types =
            |this: &Self, values: &[Value]| -> Vec<_> { values.iter().map(|&v| this.type_of_copy(v)).collect() };
        // What decides the path comes first, and stays uniform. The rest has the shape of the results.
        let flowing = |this: &mut Self, values: &[Value], carried: usize| {
            let deciders = &values[..values.len() - carried];
            this.flowing(values, &[deciders, &inst.results[..carried]].concat())
        };
        let operands = flowing(self, &inst.operands, inst.deciders_and_initial().1.len());
        let widen = |region: &'a Region| {
            let params = self.b.open(&types(self, &region.params));
            self.splice(region, &params);
            let yields = flowing(self, &region.yields, inst.results.len());
            self.b.close(&yields)
        };
        let regions = inst.regions.iter().map(widen).collect();
        self.b.emit(inst.op, &operands, &types(self, &inst.results), regions)
    }

    fn divergent_if(&mut self, inst: &'a Inst) -> Values {
        let condition = self.lanes(inst.operands[0]);
        let opposite = self.b.scalar(ScalarOp::Not, &[condition]);
        let [then, otherwise] = [(0, condition), (1, opposite)].map(|(arm, takes)| self.arm(&inst.regions[arm], takes));
        then.iter().zip(otherwise).map(|(&then, otherwise)| self.b.select(condition, then, otherwise)).collect()
    }

    /// Runs `arm` in those active lanes that take it, if there are any. Its results mean nothing in the others.
    fn arm(&mut self, arm: &'a Region, takes: Value) -> Values {
        let mask = self.active_among(takes);
        let run = |this: &mut Self| {
            this.insts(&arm.insts);
            this.all_lanes(&arm.yields)
        };
        let is_cheap = arm.insts.len() <= MAX_UNGUARDED && arm.insts.iter().all(|inst| inst.op.is_pure());
        if is_cheap { self.masked(mask, run) } else { self.if_any(mask, run) }
    }

    /// Emits code for the lanes of `mask`, which gives zeros if there are none.
    pub(super) fn if_any(&mut self, mask: Value, emit: impl FnOnce(&mut Self) -> Values) -> Values {
        let is_taken = any(self.b, mask);
        self.b.open(&[]);
        let yields = self.masked(mask, emit);
        let taken = self.b.close(&yields);
        let zeros: Values = yields.iter().map(|&value| self.b.number(self.b.ty(value), 0)).collect();
        self.b.if_then(is_taken, taken, &zeros)
    }

    /// The loop carries its mask, its own values and its results. A lane that has left goes on changing the values,
    /// which keeps `select` out of their chains of dependence, but no longer the results.
    fn divergent_loop(&mut self, inst: &'a Inst) -> Values {
        let (body, count) = (&inst.regions[0], inst.results.len());
        let initial = [self.flowing(&inst.operands, &body.params), self.all_lanes(&inst.operands)].concat();
        let active = self.active_lanes();
        let initial = [&[self.carried_mask(active)], &initial[..]].concat();

        let state = self.b.open(&self.b.types_of(&initial));
        let (mask, params, results) = (mask_of(self.b, state[0]), &state[1..=count], &state[count + 1..]);
        self.masked(mask, |this| this.splice(body, params));
        let (mut yields, next) = (self.remaining(state[0], body.yields[0]).to_vec(), &body.yields[1..]);
        yields.extend(self.flowing(next, &body.params));
        for (next, &result) in self.all_lanes(next).into_iter().zip(results) {
            yields.push(self.b.select(mask, next, result));
        }
        let body = self.b.close(&yields);
        self.b.do_while(&initial, body)[count + 1..].into()
    }

    /// Without registers for masks, LLVM would pack and unpack one in each round. So a loop carries it as signs.
    fn carried_mask(&mut self, mask: Value) -> Value {
        if self.source.facts.level == VectorLevel::Avx512 { mask } else { as_signs(self.b, mask) }
    }

    /// Whether a loop goes round `again`, and the mask that it then carries.
    fn remaining(&mut self, carried: Value, again: Value) -> [Value; 2] {
        let mut tests = Vec::new();
        conjuncts(&self.source.facts.definitions, again, MAX_CONJUNCT_DEPTH, &mut tests);
        let (for_all, for_each): (Vec<_>, Vec<_>) = tests.iter().partition(|&&it| self.shape(it) == Shape::Uniform);
        let none = self.b.number(self.b.ty(carried), 0);
        let stays = self.all_lanes(&for_each);
        let carried = stays.into_iter().rfold(carried, |carried, stays| self.b.select(stays, carried, none));
        let remaining = mask_of(self.b, carried);
        let is_any_left = any(self.b, remaining);
        let again =
            for_all.iter().fold(is_any_left, |all, it| self.b.scalar(ScalarOp::And, &[all, self.run.copies[it]]));
        [again, carried]
    }

    fn masked<T>(&mut self, mask: Value, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.mask.replace(mask);
        let result = emit(self);
        self.mask = outer;
        result
    }
}

/// Collects tests that all hold just if `test` does.
fn conjuncts(definer: &impl Definer, test: Value, depth: u32, found: &mut Vec<Value>) {
    let parts = match definer.definition(test).filter(|_| depth > 0) {
        Some((Op::Scalar(ScalarOp::And), &[first, second])) => [first, second],
        Some((Op::Select, &[first, second, otherwise])) if otherwise == first => [first, second],
        _ => return found.push(test),
    };
    parts.into_iter().for_each(|part| conjuncts(definer, part, depth - 1, found));
}

/// A vector that is negative in the lanes of `mask`, and otherwise zero.
pub fn as_signs(b: &mut Builder, mask: Value) -> Value {
    let [yes, no] = [-1, 0].map(|bits| b.number(Type::INDEX.with_lanes(b.ty(mask).lanes()), bits));
    b.select(mask, yes, no)
}

/// The mask that [`as_signs`] was given. A mask is its own.
pub fn mask_of(b: &mut Builder, value: Value) -> Value {
    if b.ty(value).scalar() == Scalar::U1 { value } else { b.scalar_with(ScalarOp::Lt, value, 0) }
}

/// One bit for each lane of `mask`.
pub fn ballot(b: &mut Builder, mask: Value) -> Value {
    b.value(Op::Ballot, &[mask], Type::of(Scalar::U64))
}

/// The position of the highest bit that is set in a ballot.
pub fn highest_lane(b: &mut Builder, bits: Value) -> Value {
    let leading = b.scalar(ScalarOp::Clz, &[bits]);
    let leading = b.cast(leading, Type::INDEX.scalar());
    b.scalar_with(ScalarOp::Xor, leading, 63)
}

fn any(b: &mut Builder, mask: Value) -> Value {
    let bits = ballot(b, mask);
    b.scalar_with(ScalarOp::Ne, bits, 0)
}
