//! Loads and stores: of scalars, of consecutive elements, and the gathers and scatters that are instructions.

use melior::ir::Attribute;

use super::emit::{Emitter, Value};
use crate::ir::{Scalar, ScalarOp, Type};

/// Where one load or store goes.
#[derive(Clone, Copy)]
pub struct Access<'c> {
    pub pointer: Value<'c>,
    pub pointer_type: Type,
    pub mask: Option<Value<'c>>,
    /// The type of each value that moves.
    pub ty: Type,
    pub count: usize,
}

impl Access<'_> {
    fn is_scattered(&self) -> bool {
        self.pointer_type.lanes() > 1
    }

    fn is_dense(&self) -> bool {
        !self.is_scattered() && self.ty.lanes() > 1
    }

    fn stored_type(&self) -> Type {
        self.ty.in_memory()
    }

    fn lanes(&self) -> usize {
        self.ty.lanes().into()
    }
}

impl<'c> Emitter<'c> {
    pub fn load(&mut self, access: Access<'c>) -> Vec<Value<'c>> {
        self.skipping_full_mask(access, Self::read)
    }

    pub fn store(&mut self, access: Access<'c>, values: &[Value<'c>]) {
        self.skipping_full_mask(access, |e, access| {
            e.write(access, values);
            Vec::new()
        });
    }

    fn read(&self, access: Access<'c>) -> Vec<Value<'c>> {
        let stored = access.stored_type();
        let load = |(pointer, mask)| match mask {
            Some(mask) => {
                let name = if access.is_scattered() { "llvm.intr.masked.gather" } else { "llvm.intr.masked.load" };
                self.value(name, &[pointer, mask, self.number(stored, 0)], self.ty(stored), &self.aligned(32, stored))
            }
            None => self.value("llvm.load", &[pointer], self.ty(stored), &self.aligned(64, stored)),
        };
        let values = if self.is_interleaved(access) {
            let whole = self.ty(stored.with_lanes(stored.lanes() * access.count as u8));
            let elements = self.value("llvm.load", &[access.pointer], whole, &self.aligned(64, stored));
            self.deinterleave(elements, access.count, access.lanes())
        } else {
            let parts: Vec<_> = self.parts(access).into_iter().map(load).collect();
            if access.is_dense() { self.chunks_to_components(&parts, access.lanes()) } else { parts }
        };
        values.into_iter().map(|value| self.decode(value, access.ty)).collect()
    }

    fn write(&self, access: Access<'c>, values: &[Value<'c>]) {
        let stored = access.stored_type();
        let mut values: Vec<_> = values.iter().map(|&value| self.encode(value, access.ty)).collect();
        if self.is_interleaved(access) {
            let elements = self.interleave(&values, access.lanes());
            return self.effect("llvm.store", &[elements, access.pointer], &self.aligned(64, stored));
        }
        if access.is_dense() {
            values = self.components_to_chunks(&values, access.lanes());
        }
        for ((pointer, mask), value) in self.parts(access).into_iter().zip(values) {
            match mask {
                Some(mask) => {
                    let name =
                        if access.is_scattered() { "llvm.intr.masked.scatter" } else { "llvm.intr.masked.store" };
                    self.effect(name, &[value, pointer, mask], &self.aligned(32, stored));
                }
                None => self.effect("llvm.store", &[value, pointer], &self.aligned(64, stored)),
            }
        }
    }

    fn is_interleaved(&self, access: Access<'c>) -> bool {
        access.is_dense() && access.mask.is_none() && self.platform.can_interleave(access.count)
    }

    /// Where no instruction takes the mask, LLVM branches on every scalar, so a full one gets a path of its own.
    fn skipping_full_mask(
        &mut self,
        access: Access<'c>,
        perform: impl Fn(&Self, Access<'c>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let Some(mask) = access.mask.filter(|_| access.is_dense() && !self.platform.can_mask_dense_access()) else {
            return perform(self, access);
        };
        let (lanes, bits) = (access.ty.lanes(), Type::of(Scalar::U64));
        let is_full = self.scalar(ScalarOp::Eq, bits, &[self.ballot(mask, lanes), self.number(bits, (1 << lanes) - 1)]);
        self.branch(is_full, |e, is_full| perform(e, Access { mask: (!is_full).then_some(mask), ..access }))
    }

    /// A pointer and a mask for each vector or scalar that moves.
    fn parts(&self, mut access: Access<'c>) -> Vec<(Value<'c>, Option<Value<'c>>)> {
        let Access { pointer_type, ty, count, .. } = access;
        if access.is_scattered() {
            access.mask.get_or_insert_with(|| self.number(ty.with_scalar(Scalar::U1), 1));
        }
        let Access { pointer, mask, .. } = access;
        let lanes = access.lanes();
        let part = |position| match access.is_dense() {
            true => (
                self.step(pointer, position * lanes, pointer_type),
                mask.map(|mask| self.chunk_mask(mask, position, count, lanes)),
            ),
            false => (self.step(pointer, position, pointer_type), mask),
        };
        (0..count).map(part).collect()
    }

    /// Arrays are aligned only to their scalar. `bits` is the width that the op wants for the attribute.
    pub fn aligned(&self, bits: u32, ty: Type) -> [(&'static str, Attribute<'c>); 1] {
        [("alignment", self.int_attribute(bits, ty.scalar().bytes() as i64))]
    }

    /// A value of type `ty` as it is in memory.
    pub fn encode(&self, value: Value<'c>, ty: Type) -> Value<'c> {
        self.cast(value, ty, ty.in_memory().scalar())
    }

    pub fn decode(&self, stored: Value<'c>, ty: Type) -> Value<'c> {
        self.cast(stored, ty.in_memory(), ty.scalar())
    }
}
