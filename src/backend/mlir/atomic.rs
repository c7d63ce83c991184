//! Atomics. Those that the processor lacks are loops of compare-and-exchange.
//!
//! On a CPU they acquire and release, which costs next to nothing and makes locks work. On a GPU they are relaxed.

use melior::dialect::llvm;
use melior::ir::attribute::DenseI64ArrayAttribute;
use melior::ir::{Attribute, ValueLike};

use super::Platform;
use super::emit::{Emitter, Value};
use crate::ir::{Scalar, ScalarOp, Scope, Type};

// The numbers of the LLVM dialect's `AtomicOrdering` and `AtomicBinOp`.
const MONOTONIC: i64 = 2;
const ACQUIRE: i64 = 4;
const ACQUIRE_RELEASE: i64 = 6;
const SEQUENTIAL: i64 = 7;
const EXCHANGE: i64 = 0;
const FLOAT_ADD: i64 = 11;

impl<'c> Emitter<'c> {
    /// The instruction for `op`, unless LLVM would only make a loop of it.
    fn instruction(&self, op: ScalarOp, scalar: Scalar) -> Option<i64> {
        let unsigned = 2 * i64::from(!scalar.is_signed());
        match op {
            ScalarOp::Add if scalar.is_float() => self.platform.is_gpu().then_some(FLOAT_ADD),
            _ if scalar.is_float() || scalar == Scalar::U1 => None,
            ScalarOp::Add => Some(1),
            ScalarOp::And => Some(3),
            ScalarOp::Or => Some(5),
            ScalarOp::Xor => Some(6),
            ScalarOp::Max if self.platform.is_gpu() => Some(7 + unsigned),
            ScalarOp::Min if self.platform.is_gpu() => Some(8 + unsigned),
            _ => None,
        }
    }

    fn ordering(&self, name: &'static str, on_cpu: i64) -> (&'static str, Attribute<'c>) {
        (name, self.int_attribute(64, if self.platform.is_gpu() { MONOTONIC } else { on_cpu }))
    }

    /// `attributes`, and what makes an access atomic among all the threads of one device.
    fn scoped(&self, attributes: [(&'static str, Attribute<'c>); 2]) -> Vec<(&'static str, Attribute<'c>)> {
        let scope = self.platform.device_scope().map(|scope| ("syncscope", self.string(scope)));
        attributes.into_iter().chain(scope).collect()
    }

    pub fn atomic(&mut self, op: ScalarOp, ty: Type, pointer: Value<'c>, value: Value<'c>) -> Value<'c> {
        if let Some(kind) = self.instruction(op, ty.scalar()) {
            return self.read_modify_write(kind, pointer, value);
        }
        let bits = ty.in_memory().as_bits();
        let first = self.atomic_load(bits, pointer);

        let expected = self.open(&[self.ty(bits)])[0];
        let new = self.pack(self.scalar(op, ty, &[self.unpack(expected, ty), value]), ty);
        // Most of the updates in a `min` or `max` change nothing, and so need not own the cache line.
        let changes = self.scalar(ScalarOp::Ne, bits, &[new, expected]);
        let attempt = |e: &mut Self, changes| {
            vec![if changes { e.compare_and_exchange(pointer, expected, new) } else { expected }]
        };
        let found = self.branch(changes, attempt)[0];
        let again = self.scalar(ScalarOp::Ne, bits, &[found, expected]);
        let old = self.do_while(&[first], &[again, found])[0];
        self.unpack(old, ty)
    }

    pub fn atomic_load(&self, ty: Type, pointer: Value<'c>) -> Value<'c> {
        let attributes = self.scoped([self.ordering("ordering", ACQUIRE), self.aligned(64, ty)[0]]);
        self.decode(self.value("llvm.load", &[pointer], self.ty(ty.in_memory()), &attributes), ty)
    }

    pub fn fence(&self, scope: Scope) {
        match (self.platform, scope) {
            (Platform::Nvidia(_), Scope::Block) => drop(self.call_intrinsic("llvm.nvvm.membar.cta", &[], &[])),
            (Platform::Nvidia(_), Scope::Grid) => drop(self.call_intrinsic("llvm.nvvm.membar.gl", &[], &[])),
            (Platform::Amd(_), Scope::Block) => self.fence_among(Some("workgroup")),
            // One thread runs all of a block.
            (Platform::Cpu(_), Scope::Block) => self.fence_among(Some("singlethread")),
            (_, Scope::Grid) => self.fence_among(self.platform.device_scope()),
        }
    }

    /// `scope` is LLVM's name for some threads, unless it is all of them.
    pub fn fence_among(&self, scope: Option<&str>) {
        let scope = scope.map(|scope| ("syncscope", self.string(scope)));
        let attributes: Vec<_> = [("ordering", self.int_attribute(64, SEQUENTIAL))].into_iter().chain(scope).collect();
        self.effect("llvm.fence", &[], &attributes);
    }

    pub fn exchange(&self, ty: Type, pointer: Value<'c>, value: Value<'c>) -> Value<'c> {
        self.unpack(self.read_modify_write(EXCHANGE, pointer, self.pack(value, ty)), ty)
    }

    pub fn compare_exchange(&self, ty: Type, pointer: Value<'c>, expected: Value<'c>, new: Value<'c>) -> Value<'c> {
        self.unpack(self.compare_and_exchange(pointer, self.pack(expected, ty), self.pack(new, ty)), ty)
    }

    fn read_modify_write(&self, kind: i64, pointer: Value<'c>, value: Value<'c>) -> Value<'c> {
        let attributes =
            self.scoped([self.ordering("ordering", ACQUIRE_RELEASE), ("bin_op", self.int_attribute(64, kind))]);
        self.value("llvm.atomicrmw", &[pointer, value], value.r#type(), &attributes)
    }

    /// Works on integers, and gives the one that it found.
    fn compare_and_exchange(&self, pointer: Value<'c>, expected: Value<'c>, new: Value<'c>) -> Value<'c> {
        let pair = llvm::r#type::r#struct(self.context, &[new.r#type(), self.int(1)], false);
        let orderings = self
            .scoped([self.ordering("success_ordering", ACQUIRE_RELEASE), self.ordering("failure_ordering", ACQUIRE)]);
        let outcome = self.value("llvm.cmpxchg", &[pointer, expected, new], pair, &orderings);
        let position = DenseI64ArrayAttribute::new(self.context, &[0]).into();
        self.value("llvm.extractvalue", &[outcome], new.r#type(), &[("position", position)])
    }

    /// The integer with the bits that `value` has in memory.
    fn pack(&self, value: Value<'c>, ty: Type) -> Value<'c> {
        self.convert("arith.bitcast", self.encode(value, ty), self.int(ty.in_memory().scalar().bits()))
    }

    fn unpack(&self, bits: Value<'c>, ty: Type) -> Value<'c> {
        self.decode(self.convert("arith.bitcast", bits, self.ty(ty.in_memory())), ty)
    }
}
