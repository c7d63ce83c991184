//! Atomics, which CPUs do one at a time, and the ways to need fewer of them.
//!
//! A reduction keeps a total in each lane, and publishes it once for a whole range of units. Lanes that update one
//! address without looking combine their operands first. Other atomics wait in a [`Batch`], and then the active lanes
//! take turns. A [scatter](crate::analysis::scatters) is a plain update if the loader says that it has no rival.
//!
//! Invariant: only pure ops stand between the atomics of a batch, so each lane's own accesses keep their order.

use rustc_hash::FxHashMap;

use super::control::{ballot, highest_lane};
use super::widen::Widen;
use crate::analysis::{Shape, Subscript};
use crate::ir::{Builder, Inst, Op, ScalarOp, Type, Value, Values};
use crate::passes::demote::update_in_place;
use crate::passes::totals::identity;

#[derive(Default)]
pub(super) struct Batch<'a> {
    atomics: Vec<&'a Inst>,
    /// For each of their operands and results that is not uniform, a local with a component for each lane.
    spills: FxHashMap<Value, Value>,
}

impl<'a> Widen<'_, 'a> {
    pub(super) fn accumulate(&mut self, op: ScalarOp, inst: &Inst) -> Values {
        let value = self.lanes(inst.operands[1]);
        self.run.totals.add(self.b, op, self.run.copies[&inst.operands[0]], value, self.mask);
        Values::new()
    }

    /// Gives the results that are used.
    pub(super) fn atomic(&mut self, inst: &'a Inst, batch: &mut Batch<'a>) -> Values {
        let (pointer, scalar) = (inst.operands[0], self.source.ty(inst.operands[0]).scalar());
        let values = match inst.op {
            _ if self.lanes == 1 => self.copies(&inst.operands[1..]),
            Op::Atomic(op) if self.source.combines(inst) => {
                self.flush(batch);
                let nothing = self.b.repeated(identity(op, scalar), self.lanes);
                let values = self.all_lanes(&inst.operands[1..]);
                let combine = |value| {
                    let active = self.blend(value, nothing);
                    self.b.reduce(op, active)
                };
                values.into_iter().map(combine).collect::<Values>()
            }
            _ => return self.enlist(inst, batch),
        };
        let operands = [&[self.run.copies[&pointer]], &values[..]].concat();
        self.with_or_without_rivals(&[inst], |this, is_alone| this.update(inst, &operands, is_alone))
    }

    fn enlist(&mut self, inst: &'a Inst, batch: &mut Batch<'a>) -> Values {
        let bases = self.subscripts(inst).into_iter().filter_map(|subscript| subscript.base);
        for value in bases.chain(inst.operands[1..].iter().copied()) {
            if self.shape(value) != Shape::Uniform && !batch.spills.contains_key(&value) {
                let (all, spill) = (self.lanes(value), self.spill(value, batch));
                self.b.store(spill, &[all]);
            }
        }
        batch.atomics.push(inst);
        if !self.source.facts.roots.observes(inst) {
            return Values::new();
        }
        let spills: Values = inst.results.iter().map(|&result| self.spill(result, batch)).collect();
        self.flush(batch);
        let ty = self.type_of_copy(inst.results[0]);
        spills.into_iter().map(|spill| self.b.value(Op::Load, &[spill], ty)).collect()
    }

    /// Points to a new local for the lanes of `value`.
    fn spill(&mut self, value: Value, batch: &mut Batch) -> Value {
        let local = self.b.local(self.source.ty(value).scalar(), self.lanes.into());
        batch.spills.insert(value, local);
        self.b.component(local, 0)
    }

    fn subscripts(&self, inst: &Inst) -> Vec<Subscript> {
        let operands = self.source.element(inst.operands[0]);
        operands[1..].iter().map(|&index| Subscript::of(&self.source.facts.definitions, index)).collect()
    }

    pub(super) fn flush(&mut self, batch: &mut Batch<'a>) {
        if batch.atomics.is_empty() {
            return;
        }
        let Batch { atomics, spills } = std::mem::take(batch);
        self.with_or_without_rivals(&atomics, |this, is_alone| {
            this.in_turn(|this, lane| atomics.iter().for_each(|inst| this.for_lane(inst, lane, &spills, is_alone)));
            Values::new()
        });
    }

    fn for_lane(&mut self, inst: &Inst, lane: Value, spills: &FxHashMap<Value, Value>, is_alone: bool) {
        let own = |this: &mut Self, value: Value| match spills.get(&value) {
            Some(&spill) => {
                let pointer = this.b.element(spill, &[], lane);
                this.b.load(pointer, 1)[0]
            }
            None => this.run.copies[&value],
        };
        let mut indices = Values::new();
        for Subscript { base, offset } in self.subscripts(inst) {
            let base = if let Some(base) = base { own(self, base) } else { self.b.index(0) };
            indices.push(self.b.scalar_with(ScalarOp::Add, base, offset.into()));
        }
        let (buffer, component) = (self.run.copies[&self.source.element(inst.operands[0])[0]], indices.len() - 1);
        let mut operands = vec![self.b.element(buffer, &indices[..component], indices[component])];
        operands.extend(inst.operands[1..].iter().map(|&value| own(self, value)));
        for (result, old) in inst.results.iter().zip(self.update(inst, &operands, is_alone)) {
            if let Some(&spill) = spills.get(result) {
                let pointer = self.b.element(spill, &[], lane);
                self.b.store(pointer, &[old]);
            }
        }
    }

    /// Emits a loop over the active lanes.
    fn in_turn(&mut self, body: impl FnOnce(&mut Self, Value)) {
        let Some(mask) = self.mask else {
            let (first, end) = (self.b.index(0), self.b.index(self.lanes.into()));
            let lane = self.b.open(&[Type::INDEX])[0];
            body(self, lane);
            let each = self.b.close(&[]);
            return drop(self.b.for_loop(first, end, &[], each));
        };
        let active = ballot(self.b, mask);
        let waiting = self.b.open(&[self.b.ty(active)])[0];
        let (lane, others) = lowest_bit(self.b, waiting);
        body(self, lane);
        let again = self.b.scalar_with(ScalarOp::Ne, others, 0);
        let each = self.b.close(&[again, others]);
        self.b.do_while(&[active], each);
    }

    /// If there is a scatter among `atomics`, emits code for a thread that is alone with it as well.
    fn with_or_without_rivals(&mut self, atomics: &[&Inst], emit: impl Fn(&mut Self, bool) -> Values) -> Values {
        if !atomics.iter().any(|inst| self.source.is_scatter(inst)) {
            return emit(self, false);
        }
        let [alone, among_rivals] = [true, false].map(|is_alone| {
            self.b.open(&[]);
            let results = emit(self, is_alone);
            self.b.close(&results)
        });
        let is_alone = self.b.scalar_with(ScalarOp::Ne, self.run.is_alone, 0);
        self.b.if_else(is_alone, alone, among_rivals)
    }

    /// Emits `inst` on `operands` that have no lanes.
    fn update(&mut self, inst: &Inst, operands: &[Value], is_alone: bool) -> Values {
        let types: Vec<_> = inst.results.iter().map(|&result| self.source.ty(result)).collect();
        if !is_alone || !self.source.is_scatter(inst) {
            return self.b.emit(inst.op, operands, &types, Vec::new());
        }
        let atomic = self.b.make(inst.op, operands, &types, Vec::new());
        update_in_place(self.b, &atomic)
    }
}

/// The position of the lowest bit that is set, and the other bits.
fn lowest_bit(b: &mut Builder, bits: Value) -> (Value, Value) {
    let below = b.scalar_with(ScalarOp::Add, bits, -1);
    let up_to = b.scalar(ScalarOp::Xor, &[bits, below]);
    (highest_lane(b, up_to), b.scalar(ScalarOp::And, &[bits, below]))
}
