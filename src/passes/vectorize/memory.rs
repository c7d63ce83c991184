//! Loads, stores and locals, by their [`Pattern`].

use qdc_bundle::VectorLevel;
use smallvec::smallvec;

use super::control::{ballot, highest_lane};
use super::source::Pattern;
use super::widen::Widen;
use crate::analysis::Shape;
use crate::ir::{Inst, Op, ScalarOp, Type, Value, Values};

impl Widen<'_, '_> {
    pub(super) fn local(&mut self, inst: &Inst) -> Values {
        let local = self.source.ty(inst.results[0]).as_buffer().expect("a local is a buffer");
        smallvec![self.b.local(local.scalar, local.width * u32::from(self.lanes))]
    }

    pub(super) fn load(&mut self, inst: &Inst) -> Values {
        let (pointer, count, ty) = (inst.operands[0], inst.results.len(), self.type_of_copy(inst.results[0]));
        match self.source.pattern(inst) {
            Pattern::Uniform => self.once(inst),
            Pattern::Private { is_dense } => {
                let load = |step| {
                    let pointer = self.private(pointer, step);
                    self.emit_load(pointer, ty, 1, self.mask.filter(|_| !is_dense))[0]
                };
                (0..count).map(load).collect()
            }
            Pattern::Dense { width, component } => {
                let first = self.first_element(pointer);
                self.emit_load(first, ty, width, self.mask)[component..][..count].into()
            }
            // Only AVX-512 can mask a gather. Elsewhere an idle lane loads from index zero, which exists if any does.
            Pattern::Scattered if self.source.facts.level != VectorLevel::Avx512 => {
                let pointers = self.pointers(pointer, self.mask);
                self.emit_load(pointers, ty, count, None)
            }
            Pattern::Scattered => {
                let pointers = self.pointers(pointer, None);
                self.emit_load(pointers, ty, count, self.mask)
            }
        }
    }

    pub(super) fn store(&mut self, inst: &Inst) -> Values {
        let (pointer, pattern) = (inst.operands[0], self.source.pattern(inst));
        let copy = |&value| if pattern == Pattern::Uniform { self.last_active(value) } else { self.lanes(value) };
        let values: Values = inst.operands[1..].iter().map(copy).collect();
        match pattern {
            Pattern::Uniform => self.b.store(self.run.copies[&pointer], &values),
            Pattern::Private { .. } => (0..).zip(values).for_each(|(step, it)| self.store_private(pointer, step, it)),
            Pattern::Dense { .. } => {
                let first = self.first_element(pointer);
                self.emit_store(first, &values);
            }
            Pattern::Scattered => {
                let pointers = self.pointers(pointer, None);
                self.emit_store(pointers, &values);
            }
        }
        Values::new()
    }

    /// Each lane's own pointer. Where `mask` is off, the indices that are not uniform are zero.
    fn pointers(&mut self, pointer: Value, mask: Option<Value>) -> Value {
        let source = self.source;
        let operand = |&operand: &Value| {
            if self.shape(operand) == Shape::Uniform {
                return self.run.copies[&operand];
            }
            let (index, zero) = (self.lanes(operand), self.b.number(Type::INDEX.with_lanes(self.lanes), 0));
            mask.map_or(index, |mask| self.b.select(mask, index, zero))
        };
        let operands: Values = source.element(pointer).iter().map(operand).collect();
        self.b.value(Op::Element, &operands, self.type_of_copy(pointer))
    }

    /// Where a dense access starts.
    fn first_element(&mut self, pointer: Value) -> Value {
        let operands: Values = self.source.element(pointer).iter().map(|operand| self.run.copies[operand]).collect();
        let &[buffer, ref indices @ .., component] = &operands[..] else { unreachable!("verified to have them") };
        let component = if indices.is_empty() { component } else { self.b.index(0) };
        self.b.element(buffer, indices, component)
    }

    /// Points `step` components on from a private pointer: to that of lane 0, if all lanes take the same one.
    fn private(&mut self, pointer: Value, step: usize) -> Value {
        let &[buffer, component] = self.source.element(pointer) else { unreachable!("a local has no axes") };
        let is_uniform = self.shape(component) == Shape::Uniform;
        let component = if is_uniform { self.run.copies[&component] } else { self.lanes(component) };
        let component = self.b.scalar_with(ScalarOp::Add, component, step as i128);
        let mut slot = self.b.scalar_with(ScalarOp::Mul, component, self.lanes.into());
        if !is_uniform {
            let ids = self.b.value(Op::LaneIds, &[], self.b.ty(slot));
            slot = self.b.scalar(ScalarOp::Add, &[slot, ids]);
        }
        self.b.element(self.run.copies[&buffer], &[], slot)
    }

    /// No other thread can see a local, so a blend can stand in for a masked store, and may stay in a register.
    fn store_private(&mut self, pointer: Value, step: usize, value: Value) {
        let pointer = self.private(pointer, step);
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
            return self.run.copies[&value];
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
