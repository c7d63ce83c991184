//! Runs an entry's plan: fills each task's argument block, and collects the results.
//!
//! Invariant: this module knows no device and calls no kernel code. `qdc-bundle` has validated the plan and `check` the
//! arguments, so every index here is in range.

use qdc_bundle::abi::Slot;
use qdc_bundle::{Entry, Operand, Plan, Step};
use smallvec::SmallVec;

use crate::arg::Data;
use crate::{Arg, Error, Field, Results, Scalar};

/// Blocks and scratch memory up to these sizes, in slots, stay on the stack.
const INLINE_BLOCK: usize = 128;
const INLINE_SCRATCH: usize = 64;

pub(crate) type Scratch = SmallVec<[Slot; INLINE_SCRATCH]>;

/// What a plan's operands refer to, in one call on one device.
pub(crate) struct Frame<'a, 'arg, F> {
    /// They must have passed `check`.
    pub(crate) args: &'a [Arg<'arg>],
    pub(crate) fields: &'a [Field],
    /// Gives the address at which the device finds the array argument at a position.
    pub(crate) array_address: F,
    pub(crate) scratch_address: Slot,
}

impl<F: Fn(usize) -> Slot> Frame<'_, '_, F> {
    /// `launch` starts the task of that number on an argument block, after those before it have finished.
    #[inline]
    pub(crate) fn run<E>(&self, plan: &Plan, mut launch: impl FnMut(usize, &[Slot]) -> Result<(), E>) -> Result<(), E> {
        let mut block = SmallVec::<[Slot; INLINE_BLOCK]>::new();
        for step in &plan.steps {
            match step {
                Step::Launch { task, args: operands } => {
                    block.clear();
                    block.extend(operands.iter().map(|&operand| self.slot(operand)));
                    launch(*task as usize, &block)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn slot(&self, operand: Operand) -> Slot {
        match operand {
            Operand::Value { param, component } => component_of(&self.args[param as usize], component as usize),
            Operand::Address { param } => (self.array_address)(param as usize),
            Operand::Extent { param, axis } => self.args[param as usize].shape[usize::from(axis)] as Slot,
            Operand::Field { field } => self.fields[field as usize].memory().address(),
            Operand::Scratch { offset } => self.scratch_address + Slot::from(offset),
        }
    }
}

/// Each task that a plan may launch, with its operands.
pub(crate) fn launches(plan: &Plan) -> impl Iterator<Item = (usize, &[Operand])> {
    plan.steps.iter().map(|Step::Launch { task, args }| (*task as usize, args.as_slice()))
}

/// Grows an empty `scratch`, in host memory, to the size that the entry needs. Returning one would copy it.
#[inline]
pub(crate) fn size_scratch(scratch: &mut Scratch, Entry { signature, plan }: &Entry) -> Result<(), Error> {
    let slots = (plan.scratch_bytes as usize).div_ceil(size_of::<Slot>());
    scratch.try_reserve_exact(slots).map_err(|_| {
        Error::OutOfMemory(format!("cannot allocate {} bytes to call `{}`", plan.scratch_bytes, signature.name))
    })?;
    scratch.resize(slots, 0);
    Ok(())
}

/// `scratch` is as the last step left it.
#[inline]
pub(crate) fn results<'a>(Entry { signature, plan }: &'a Entry, scratch: &[u8]) -> Results<'a> {
    let mut results = Results { signature, bytes: SmallVec::new() };
    let mut offsets = plan.results.iter();
    for element in signature.returns.elements() {
        for &offset in offsets.by_ref().take(element.width()) {
            match (element.scalar, &scratch[offset as usize..][..element.scalar.bytes()]) {
                (Scalar::U1, bytes) => results.bytes.push(u8::from(bytes[0] != 0)),
                (_, bytes) => results.bytes.extend_from_slice(bytes),
            }
        }
    }
    results
}

/// One scalar of a by-value argument, zero-extended.
fn component_of(arg: &Arg, component: usize) -> Slot {
    fn nth<const N: usize>(bytes: &[u8], n: usize) -> [u8; N] {
        bytes.as_chunks().0[n]
    }
    let Data::Value(bytes) = &arg.data else { unreachable!("a by-value parameter takes only a value") };
    match arg.scalar.bits() {
        1 => (bytes[component] != 0).into(),
        8 => bytes[component].into(),
        16 => u16::from_ne_bytes(nth(bytes, component)).into(),
        32 => u32::from_ne_bytes(nth(bytes, component)).into(),
        _ => u64::from_ne_bytes(nth(bytes, component)),
    }
}
