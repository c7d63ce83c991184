//! Accesses to arrays. They all lie in the heap, a buffer of 32-bit words, and an address is a byte offset in it.

use naga::{
    AddressSpace, ArraySize, AtomicFunction, Expression, PredeclaredType, ResourceBinding, Statement, StorageAccess,
    TypeInner,
};

use super::writer::{Expr, Writer, naga_scalar};
use crate::ir::ScalarOp::{Add, And, Eq, Max, Min, Not, Or, Shl, Shr, Xor};
use crate::ir::{Op, Scalar};

const WORD: Scalar = Scalar::U32;
const ADDRESS: Scalar = Scalar::U64;

/// The heap, as an array of one type. naga cannot cast a pointer, so each view is a variable to it.
#[derive(Clone, Copy)]
pub enum View {
    /// For every load and store, so that no compiler can tell two of them apart by type.
    Words,
    AtomicWords,
    AtomicInts,
    AtomicFloats,
}

impl View {
    pub const ALL: [Self; 4] = [Self::Words, Self::AtomicWords, Self::AtomicInts, Self::AtomicFloats];

    fn for_atomics(scalar: Scalar) -> Self {
        match scalar {
            Scalar::U32 => Self::AtomicWords,
            Scalar::I32 => Self::AtomicInts,
            Scalar::F32 => Self::AtomicFloats,
            _ => unreachable!("a task for Metal has no atomic on {scalar}"),
        }
    }

    /// The name of its variable, and its element in naga and in Metal.
    pub fn describe(self) -> (&'static str, TypeInner, &'static str) {
        match self {
            Self::Words => ("words", TypeInner::Scalar(naga::Scalar::U32), "uint"),
            Self::AtomicWords => ("atomic_words", TypeInner::Atomic(naga::Scalar::U32), "metal::atomic_uint"),
            Self::AtomicInts => ("atomic_ints", TypeInner::Atomic(naga::Scalar::I32), "metal::atomic_int"),
            Self::AtomicFloats => ("atomic_floats", TypeInner::Atomic(naga::Scalar::F32), "metal::atomic_float"),
        }
    }

    /// naga wants each to have its own. The writers map them all to the heap's.
    pub fn binding(self) -> ResourceBinding {
        ResourceBinding { group: 1, binding: self as u32 }
    }
}

impl Writer<'_> {
    fn in_heap(&mut self, view: View, index: Expr) -> Expr {
        let (name, element, _) = view.describe();
        let ty = self.array_type(element, ArraySize::Dynamic);
        let space = AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE };
        let base = self.global(name, space, Some(view.binding()), ty);
        self.emit(Expression::Access { base, index })
    }

    /// Returns the old value, unless it is a store.
    pub fn heap_access(&mut self, op: Op, scalar: Scalar, address: Expr, inputs: &[Expr]) -> Option<Expr> {
        let index = self.scalar_with(Shr, ADDRESS, address, 2);
        let index = self.cast(index, ADDRESS, WORD);
        match op {
            Op::Load => Some(self.heap_load(scalar, index)),
            Op::Store => {
                self.heap_store(scalar, index, inputs[0]);
                None
            }
            _ => {
                let pointer = self.in_heap(View::for_atomics(scalar), index);
                Some(self.atomic(op, scalar, pointer, inputs))
            }
        }
    }

    fn heap_load(&mut self, scalar: Scalar, index: Expr) -> Expr {
        if scalar.bits() == WORD.bits() {
            let pointer = self.in_heap(View::Words, index);
            let word = self.load(pointer);
            return self.bitcast(word, WORD, scalar);
        }
        let [low, high] = [index, self.scalar_with(Add, WORD, index, 1)].map(|index| {
            let word = self.heap_load(WORD, index);
            self.cast(word, WORD, scalar)
        });
        let high = self.scalar_with(Shl, scalar, high, 32);
        self.scalar(Or, scalar, &[low, high])
    }

    fn heap_store(&mut self, scalar: Scalar, index: Expr, value: Expr) {
        if scalar.bits() == WORD.bits() {
            let (pointer, word) = (self.in_heap(View::Words, index), self.bitcast(value, scalar, WORD));
            return self.store(pointer, word);
        }
        let high = (self.scalar_with(Add, WORD, index, 1), self.scalar_with(Shr, scalar, value, 32));
        for (index, half) in [(index, value), high] {
            let word = self.cast(half, scalar, WORD);
            self.heap_store(WORD, index, word);
        }
    }

    pub fn atomic(&mut self, op: Op, scalar: Scalar, pointer: Expr, inputs: &[Expr]) -> Expr {
        let fun = match op {
            Op::AtomicLoad => return self.load(pointer),
            Op::CompareExchange => return self.compare_exchange(scalar, pointer, inputs[0], inputs[1]),
            Op::Exchange => AtomicFunction::Exchange { compare: None },
            Op::Atomic(Add) => AtomicFunction::Add,
            Op::Atomic(Min) => AtomicFunction::Min,
            Op::Atomic(Max) => AtomicFunction::Max,
            Op::Atomic(And) => AtomicFunction::And,
            Op::Atomic(Or) => AtomicFunction::InclusiveOr,
            Op::Atomic(Xor) => AtomicFunction::ExclusiveOr,
            _ => unreachable!("a shader has no {op:?}"),
        };
        let ty = self.number_type(scalar);
        let old = self.declare(Expression::AtomicResult { ty, comparison: false });
        self.statement(Statement::Atomic { pointer, fun, value: inputs[0], result: Some(old) });
        old
    }

    /// Metal's exchange may fail though it finds what was expected, and is then tried again.
    fn compare_exchange(&mut self, scalar: Scalar, pointer: Expr, expected: Expr, value: Expr) -> Expr {
        let ty = self.number_type(scalar);
        let (old, outer) = (self.local(ty), self.open());

        let ty = PredeclaredType::AtomicCompareExchangeWeakResult(naga_scalar(scalar));
        let ty = self.module.generate_predeclared_type(ty);
        let outcome = self.declare(Expression::AtomicResult { ty, comparison: true });
        let fun = AtomicFunction::Exchange { compare: Some(expected) };
        self.statement(Statement::Atomic { pointer, fun, value, result: Some(outcome) });
        let [found, has_exchanged] = [0, 1].map(|member| self.member(outcome, member));
        self.store(old, found);

        let signs = [self.scalar(Not, Scalar::U1, &[has_exchanged]), self.scalar(Eq, scalar, &[found, expected])];
        let failed_spuriously = self.scalar(And, Scalar::U1, &signs);
        self.break_unless(failed_spuriously);
        self.close_loop(outer);
        self.load(old)
    }
}
