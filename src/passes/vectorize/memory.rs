//! Loads, stores and locals.
//!
//! An access is scalar where all lanes share an address, dense where they take consecutive elements, and otherwise a
//! gather or a scatter. The lanes of one component of a local lie side by side, so most accesses to it are dense.

use smallvec::smallvec;

use super::control::{ballot, highest_lane};
use super::widen::Widen;
use crate::analysis::{Definer, Shape};
use crate::ir::{Inst, Op, ScalarOp, Type, Value, Values};

/// Loading whole elements beats gathering some of their components, until this many are loaded for each that is used.
const MAX_OVERREAD: usize = 4;

/// The operands of the `element` that a pointer of the source comes from.
#[derive(Clone, Copy)]
struct Address<'a> {
    buffer: Value,
    indices: &'a [Value],
    component: Value,
}

/// Consecutive elements, one for each lane.
struct Dense {
    first: Value,
    width: usize,
    /// Where in each element the access starts.
    component: usize,
}

impl<'a> Widen<'a> {
    pub(super) fn local(&mut self, inst: &Inst) -> Values {
        let local = self.source.ty(inst.results[0]).as_buffer().expect("a local is a buffer");
        smallvec![self.b.local(local.scalar, local.width * u32::from(self.lanes))]
    }

    pub(super) fn load(&mut self, inst: &Inst) -> Values {
        if !self.source.is_lane_access(inst) {
            return self.once(inst);
        }
        let (address, count) = (self.address(inst.operands[0]), inst.results.len());
        let ty = self.type_of_copy(inst.results[0]);
        if self.is_private(address) {
            let load = |step| {
                let pointer = self.private(address, step);
                self.emit_load(pointer, ty, 1, self.mask.filter(|_| self.b.ty(pointer).lanes() > 1))[0]
            };
            return (0..count).map(load).collect();
        }
        match self.dense(address, count) {
            Some(Dense { first, width, component }) if width <= MAX_OVERREAD * count && component + count <= width => {
                self.emit_load(first, ty, width, self.mask)[component..][..count].into()
            }
            _ => {
                let pointers = self.pointers(inst.operands[0]);
                self.emit_load(pointers, ty, count, self.mask)
            }
        }
    }

    pub(super) fn store(&mut self, inst: &Inst) -> Values {
        let (pointer, values) = (inst.operands[0], &inst.operands[1..]);
        if !self.source.is_lane_access(inst) {
            let values: Values = values.iter().map(|&value| self.last_active(value)).collect();
            self.b.store(self.copies[&pointer], &values);
            return Values::new();
        }
        let (address, values) = (self.address(pointer), self.all_lanes(values));
        if self.is_private(address) {
            values.iter().enumerate().for_each(|(step, &value)| self.store_private(address, step, value));
        } else {
            let whole =
                self.dense(address, values.len()).filter(|dense| dense.component == 0 && dense.width == values.len());
            let pointer = whole.map_or_else(|| self.pointers(pointer), |dense| dense.first);
            self.emit_store(pointer, &values);
        }
        Values::new()
    }

    /// Each lane's own pointer, which is not into a local of the loop.
    pub(super) fn pointers(&mut self, pointer: Value) -> Value {
        if self.shape(pointer) == Shape::Uniform {
            return self.lanes(pointer);
        }
        let Address { buffer, indices, component } = self.address(pointer);
        let mut operands: Values = smallvec![self.copies[&buffer]];
        for &index in indices.iter().chain([&component]) {
            operands.push(if self.shape(index) == Shape::Uniform { self.copies[&index] } else { self.lanes(index) });
        }
        self.b.value(Op::Element, &operands, self.type_of_copy(pointer))
    }

    fn address(&self, pointer: Value) -> Address<'a> {
        match self.source.definitions.definition(pointer) {
            Some((Op::Element, &[buffer, ref indices @ .., component])) => Address { buffer, indices, component },
            _ => unreachable!("before vectorising, every pointer comes from `element`"),
        }
    }

    /// For an access of `count` components.
    fn dense(&mut self, Address { buffer, indices, component }: Address, count: usize) -> Option<Dense> {
        let Some((&last, outer)) = indices.split_last() else {
            let is_dense = self.shape(component) == Shape::Strided(count as i64);
            let first = is_dense.then(|| self.b.element(self.copies[&buffer], &[], self.copies[&component]))?;
            return Some(Dense { first, width: count, component: 0 });
        };
        let component = self.source.definitions.constant_of(component)?.bits() as usize;
        let width = self.source.ty(buffer).as_buffer()?.width as usize;
        let is_dense = self.shape(last) == Shape::Strided(1) && outer.iter().all(|&i| self.shape(i) == Shape::Uniform);
        is_dense.then(|| {
            let indices: Values = indices.iter().map(|index| self.copies[index]).collect();
            let zero = self.b.index(0);
            Dense { first: self.b.element(self.copies[&buffer], &indices, zero), width, component }
        })
    }

    /// Whether it is in a local of which each lane has its own.
    fn is_private(&self, address: Address) -> bool {
        self.shape(address.buffer) == Shape::Varying
    }

    /// Points `step` components on from a private address: to that of lane 0, if all lanes take the same one.
    fn private(&mut self, Address { buffer, component, .. }: Address, step: usize) -> Value {
        let is_uniform = self.shape(component) == Shape::Uniform;
        let component = if is_uniform { self.copies[&component] } else { self.lanes(component) };
        let component = self.b.scalar_with(ScalarOp::Add, component, step as i128);
        let mut slot = self.b.scalar_with(ScalarOp::Mul, component, self.lanes.into());
        if !is_uniform {
            let ids = self.b.value(Op::LaneIds, &[], self.b.ty(slot));
            slot = self.b.scalar(ScalarOp::Add, &[slot, ids]);
        }
        self.b.element(self.copies[&buffer], &[], slot)
    }

    /// No other thread can see a local, so a blend can stand in for a masked store, and may stay in a register.
    fn store_private(&mut self, address: Address, step: usize, value: Value) {
        let pointer = self.private(address, step);
        if self.b.ty(pointer).lanes() > 1 {
            return self.emit_store(pointer, &[value]);
        }
        let old = self.emit_load(pointer, self.b.ty(value), 1, None)[0];
        let new = self.blend(value, old);
        self.b.store(pointer, &[new]);
    }

    /// What the latest iteration has, as it is the one whose store would stay if they ran in order.
    fn last_active(&mut self, value: Value) -> Value {
        if self.shape(value) == Shape::Uniform {
            return self.copies[&value];
        }
        let mask = self.active_lanes();
        let bits = ballot(self.b, mask);
        let operands = [self.lanes(value), highest_lane(self.b, bits)];
        self.b.value(Op::Extract, &operands, self.source.ty(value))
    }

    fn emit_load(&mut self, pointer: Value, ty: Type, count: usize, mask: Option<Value>) -> Values {
        let op = if mask.is_some() { Op::MaskedLoad } else { Op::Load };
        self.b.emit(op, &[&[pointer], mask.as_slice()].concat(), &vec![ty; count], Vec::new())
    }

    fn emit_store(&mut self, pointer: Value, values: &[Value]) {
        let op = if self.mask.is_some() { Op::MaskedStore } else { Op::Store };
        self.b.effect(op, &[&[pointer], self.mask.as_slice(), values].concat());
    }
}
