//! What a plan's operands stand for in one call.

use std::ops::Range;

use qdc_bundle::abi::Slot;
use qdc_bundle::{Operand, Span};

use crate::Arg;
use crate::arg::Data;
use crate::module::Instance;

#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub(crate) args: &'a [Arg<'a>],
    /// For each array that the device has a copy of, where that is. It is empty if there are none.
    pub(crate) copies: &'a [Option<Slot>],
    /// The address of the call's scratch memory.
    pub(crate) scratch: Slot,
}

pub(super) struct Operands<'a> {
    pub(super) instance: &'a Instance,
    pub(super) arguments: Arguments<'a>,
    pub(super) registers: &'a mut [Slot],
}

impl Operands<'_> {
    #[inline]
    pub(super) fn set(&mut self, register: u32, slot: Slot) {
        self.registers[register as usize] = slot;
    }

    #[inline(always)]
    pub(super) fn slot(&self, operand: Operand) -> Slot {
        let Arguments { args, copies, scratch } = self.arguments;
        match operand {
            Operand::Value { param, component } => component_of(&args[param as usize], component as usize),
            Operand::Address { param } if let Some(&Some(copy)) = copies.get(param as usize) => copy,
            Operand::Address { param } => args[param as usize].address(),
            Operand::Extent { param, axis } => args[param as usize].shape[usize::from(axis)] as Slot,
            Operand::Field { field } => self.instance.fields[field as usize].memory().address(),
            Operand::Scratch { offset } => scratch + Slot::from(offset),
            Operand::Constant(slot) => slot,
            Operand::Formula { formula } => self.instance.solution.slot(formula),
            Operand::Register(register) => self.registers[register as usize],
        }
    }

    #[inline]
    pub(super) fn fill(&self, block: &mut Vec<Slot>, operands: &[Operand]) {
        block.clear();
        block.extend(operands.iter().map(|&operand| self.slot(operand)));
    }

    pub(super) fn range(&self, Span { address, factors }: &Span) -> Range<Slot> {
        let (start, size) =
            (self.slot(*address), factors.iter().map(|&it| self.slot(it)).fold(1, Slot::saturating_mul));
        start..start.saturating_add(size)
    }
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
