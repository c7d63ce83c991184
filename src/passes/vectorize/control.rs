//! Branches and loops. Where all lanes agree they stay as they are; where lanes may part, masks take their place.

use super::widen::Widen;
use crate::ir::{Builder, Inst, Op, Region, Scalar, ScalarOp, Type, Value, Values};

/// An arm of at most this many pure ops is cheaper to run than to skip.
const MAX_UNGUARDED: usize = 12;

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
        let mask = self.mask.map_or(takes, |mask| self.b.scalar(ScalarOp::And, &[mask, takes]));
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
        let initial = [&[self.active_lanes()], &initial[..]].concat();

        let state = self.b.open(&self.b.types_of(&initial));
        let (mask, params, results) = (state[0], &state[1..=count], &state[count + 1..]);
        self.masked(mask, |this| this.splice(body, params));
        let (again, next) = (self.lanes(body.yields[0]), &body.yields[1..]);
        let remaining = self.b.scalar(ScalarOp::And, &[mask, again]);
        let mut yields = vec![any(self.b, remaining), remaining];
        yields.extend(self.flowing(next, &body.params));
        for (next, &result) in self.all_lanes(next).into_iter().zip(results) {
            yields.push(self.b.select(mask, next, result));
        }
        let body = self.b.close(&yields);
        self.b.do_while(&initial, body)[count + 1..].into()
    }

    fn masked<T>(&mut self, mask: Value, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.mask.replace(mask);
        let result = emit(self);
        self.mask = outer;
        result
    }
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
