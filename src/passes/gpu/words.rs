//! Reduces the accesses of a flattened task to those that every shader language has.
//!
//! Afterwards each access moves one scalar. Through an [`Op::Address`] that scalar has 32 or 64 bits, and an atomic
//! is on an integer, and is not `mul`; the one exception is an `add` of floats where the GPU has it. The rest are loops
//! of compare-and-exchange. A narrow store is such a loop too, as other threads own the rest of its word.
//!
//! Shared memory that has atomics holds integers, each in a word of its own.

use rustc_hash::FxHashMap;

use super::Gpu;
use crate::analysis::{Definer, Definitions, Root, Roots};
use crate::ir::ScalarOp::{Add, And, Mul, Shl, Shr, Xor};
use crate::ir::{Builder, Effect, Function, Inst, Op, Rewrite, Scalar, ScalarOp, Type, Value, Values};
use crate::passes::demote::updated;
use crate::passes::retry::retry;

const WORD: Scalar = Scalar::U32;

pub fn run(task: &mut Function, gpu: Gpu) {
    let definitions = Definitions::of(task);
    let is_narrow_global = |pointer| {
        is_narrow(task.types[pointer].scalar()) && matches!(definitions.definition(pointer), Some((Op::Address, _)))
    };
    let has_narrow_writes =
        task.body.any(&mut |inst| inst.op.effect() == Effect::Writes && is_narrow_global(inst.operands[0]));
    let (roots, mut contended) = (Roots::of(task), FxHashMap::default());
    task.body.walk(&mut |inst| {
        if inst.op.is_atomic()
            && let Root::Shared(buffer) = roots.accessed(inst)
            && !matches!(task.types[buffer].scalar(), Scalar::I32 | WORD)
        {
            contended.insert(buffer, None);
        }
    });
    Words { gpu, has_narrow_writes, contended }.run(task);
}

fn is_narrow(scalar: Scalar) -> bool {
    scalar.bits() < WORD.bits()
}

struct Words {
    gpu: Gpu,
    /// If so, narrow loads are atomic, so that a thread sees its own stores.
    has_narrow_writes: bool,
    /// The shared buffers that must hold words instead, and once they are declared, those that do.
    contended: FxHashMap<Value, Option<Value>>,
}

impl Rewrite for Words {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        if let Some(words) = inst.results.first().and_then(|buffer| self.contended.get_mut(buffer)) {
            let width = b.ty(inst.results[0]).as_buffer().expect("verified to be a buffer").width;
            *words = Some(b.value(Op::Shared, &[], Type::cell(WORD, width)));
        }
        if !matches!(inst.op.effect(), Effect::Reads | Effect::Writes) {
            return self.keep(b, inst);
        }
        let (pointer, inputs) = (inst.operands[0], &inst.operands[1..]);
        let parts: Vec<&[Value]> = match inst.op {
            Op::Load | Op::AtomicLoad => vec![&[]; inst.results.len()],
            Op::CompareExchange => vec![inputs],
            _ => inputs.chunks(1).collect(),
        };
        let scalar = b.ty(pointer).scalar();
        let (origin, operands) = Definer::definition(b, pointer).expect("a pointer comes from a pure op");
        let operands = Values::from(operands);
        for (step, inputs) in parts.into_iter().enumerate() {
            let old = if origin == Op::Address {
                let address = b.scalar_with(Add, operands[0], (step * scalar.bytes()) as i128);
                self.global(b, inst.op, address, scalar, inputs)
            } else {
                let component = b.scalar_with(Add, operands[1], step as i128);
                let buffer = self.contended.get(&operands[0]).copied().flatten().unwrap_or(operands[0]);
                let pointer = b.element(buffer, &[], component);
                shared_or_local(b, inst.op, pointer, scalar, inputs)
            };
            if let (Some(&result), Some(old)) = (inst.results.get(step), old) {
                b.replace(result, old);
            }
        }
    }
}

impl Words {
    fn global(&self, b: &mut Builder, op: Op, address: Value, scalar: Scalar, inputs: &[Value]) -> Option<Value> {
        if is_narrow(scalar) {
            return Some(self.narrow(b, op, address, scalar, inputs));
        }
        let bits = Type::of(scalar).as_bits().scalar();
        let old = match op {
            Op::Atomic(combine) if !self.has_atomic(combine, scalar) => {
                let pointer = pointer(b, address, bits);
                retry(b, pointer, |b, old| {
                    let old = b.bitcast(old, scalar);
                    let new = updated(b, op, &[old], inputs)[0];
                    b.bits(new)
                })
            }
            Op::Exchange | Op::CompareExchange => {
                let inputs: Values = inputs.iter().map(|&input| b.bits(input)).collect();
                let pointer = pointer(b, address, bits);
                access(b, op, pointer, &inputs)?
            }
            _ => {
                let pointer = pointer(b, address, scalar);
                access(b, op, pointer, inputs)?
            }
        };
        Some(b.bitcast(old, scalar))
    }

    fn has_atomic(&self, op: ScalarOp, scalar: Scalar) -> bool {
        if scalar.is_float() { op == Add && self.gpu.atomic_add.contains(&scalar) } else { op != Mul }
    }

    fn narrow(&self, b: &mut Builder, op: Op, address: Value, scalar: Scalar, inputs: &[Value]) -> Value {
        let low = b.cast(address, WORD);
        let byte = b.scalar_with(And, low, 3);
        let (address, shift) = (b.scalar_with(And, address, !3), b.scalar_with(Mul, byte, 8));
        let bits = Type::of(scalar).as_bits();
        let stored = bits.in_memory().scalar();
        let extract = |b: &mut Builder, word| {
            let shifted = b.scalar(Shr, &[word, shift]);
            let part = b.cast(shifted, stored);
            let part = b.cast(part, bits.scalar());
            b.bitcast(part, scalar)
        };
        let pointer = pointer(b, address, WORD);
        let word = if matches!(op, Op::Load | Op::AtomicLoad) {
            b.value(if self.has_narrow_writes { Op::AtomicLoad } else { Op::Load }, &[pointer], Type::of(WORD))
        } else {
            retry(b, pointer, |b, word| {
                let old = extract(b, word);
                let new = updated(b, op, &[old], inputs)[0];
                let new = b.bits(new);
                let (new, shifted) = (b.cast(new, WORD), b.scalar(Shr, &[word, shift]));
                let flips = b.scalar(Xor, &[new, shifted]);
                let flips = b.scalar_with(And, flips, (1 << stored.bits()) - 1);
                let flips = b.scalar(Shl, &[flips, shift]);
                b.scalar(Xor, &[word, flips])
            })
        };
        extract(b, word)
    }
}

/// An access to a `scalar`, which may be held as the low bits of a word.
fn shared_or_local(b: &mut Builder, op: Op, pointer: Value, scalar: Scalar, inputs: &[Value]) -> Option<Value> {
    let held = b.ty(pointer).scalar();
    let encode = |b: &mut Builder, value| {
        let bits = if held == scalar { value } else { b.bits(value) };
        b.cast(bits, held)
    };
    let decode = |b: &mut Builder, word| {
        let bits = if held == scalar { word } else { b.cast(word, Type::of(scalar).as_bits().scalar()) };
        b.bitcast(bits, scalar)
    };
    let old = if matches!(op, Op::Atomic(combine) if held != scalar || combine == Mul) {
        retry(b, pointer, |b, word| {
            let old = decode(b, word);
            let new = updated(b, op, &[old], inputs)[0];
            encode(b, new)
        })
    } else {
        let inputs: Values = inputs.iter().map(|&input| encode(b, input)).collect();
        access(b, op, pointer, &inputs)?
    };
    Some(decode(b, old))
}

fn pointer(b: &mut Builder, address: Value, scalar: Scalar) -> Value {
    b.value(Op::Address, &[address], Type::Pointer { scalar, lanes: 1 })
}

/// Emits `op` for one scalar, and returns the old value unless it is a store.
fn access(b: &mut Builder, op: Op, pointer: Value, inputs: &[Value]) -> Option<Value> {
    let old = (op != Op::Store).then(|| Type::of(b.ty(pointer).scalar()));
    b.emit(op, &[&[pointer], inputs].concat(), old.as_slice(), Vec::new()).pop()
}
