//! Runs an entry's plan, and collects the results.
//!
//! Invariant: this module knows no device. `qdc-bundle` has validated the plan and `check` the arguments, so every
//! index here is in range.

use qdc_bundle::abi::Slot;
use qdc_bundle::{Entry, Operand, Stack, Step, convert};
use smallvec::SmallVec;

use crate::arg::Data;
use crate::module::Instance;
use crate::stacks::Stacks;
use crate::temporaries::Lease;
use crate::{Arg, Error, Results, Scalar};

/// Argument blocks and registers up to these sizes, in slots, stay on the stack.
const INLINE_BLOCK: usize = 128;
const INLINE_REGISTERS: usize = 32;

/// One call's view of a device.
pub(crate) trait Machine {
    /// Where the device finds the array argument at `param`.
    fn array_address(&self, param: usize) -> Slot;

    fn scratch_address(&self) -> Slot;

    /// Hears that the plan is going round a loop, and so may take long.
    fn repeat(&mut self) {}

    /// # Safety
    ///
    /// `block` must be what the task expects, and the memory that it leads to must be valid for all that the task does.
    unsafe fn launch(&mut self, task: usize, block: &[Slot]) -> Result<(), Error>;

    /// # Safety
    ///
    /// The device must have as many bytes at `address`.
    unsafe fn read(&mut self, address: Slot, target: &mut [u8]) -> Result<(), Error>;

    /// # Safety
    ///
    /// The device must have as many writable bytes at `address`.
    unsafe fn write(&mut self, address: Slot, source: &[u8]) -> Result<(), Error>;
}

/// # Safety
///
/// As for [`crate::Entry::call`], and `args` must have passed `check`.
#[inline]
pub(crate) unsafe fn run<'a>(
    instance: &Instance,
    Entry { signature, plan, .. }: &'a Entry,
    args: &[Arg],
    stacks: &mut Stacks,
    machine: &mut impl Machine,
) -> Result<Results<'a>, Error> {
    let mut frame = Frame { instance, args, machine, registers: SmallVec::new() };
    frame.registers.resize(plan.registers as usize, 0);
    // SAFETY: by this function's contract.
    unsafe { frame.run(&plan.steps, stacks)? };

    let mut results = Results { signature, bytes: SmallVec::new() };
    let mut operands = plan.results.iter();
    for element in signature.returns.elements() {
        for &operand in operands.by_ref().take(element.width()) {
            results.bytes.extend_from_slice(&frame.slot(operand).to_le_bytes()[..element.scalar.bytes()]);
        }
    }
    Ok(results)
}

/// What a plan's operands refer to.
struct Frame<'a, 'arg, M> {
    instance: &'a Instance,
    args: &'a [Arg<'arg>],
    machine: &'a mut M,
    registers: SmallVec<[Slot; INLINE_REGISTERS]>,
}

impl<M: Machine> Frame<'_, '_, M> {
    /// # Safety
    ///
    /// As for [`run`].
    #[inline]
    unsafe fn run(&mut self, steps: &[Step], stacks: &mut Stacks) -> Result<(), Error> {
        let mut block = SmallVec::<[Slot; INLINE_BLOCK]>::new();
        let (mut temporaries, mut next) = (Lease::new(&self.instance.temporaries), 0);
        while let Some(step) = steps.get(next) {
            next += 1;
            match *step {
                Step::Launch { task, ref args } => {
                    block.clear();
                    block.extend(args.iter().map(|&operand| self.slot(operand)));
                    // SAFETY: the block is the one that the trusted plan asks for, made from checked arguments. Our
                    // caller vouches for the kernel's indices and for other threads.
                    unsafe { self.machine.launch(task as usize, &block)? };
                }
                Step::Compute { operation, scalar, args, to } => {
                    self.set(to, operation.evaluate(scalar, args.map(|operand| self.slot(operand))));
                }
                Step::Convert { value, from, into, to } => self.set(to, convert(self.slot(value), from, into)),
                Step::Move { value, to } => self.set(to, self.slot(value)),
                Step::Jump { unless, target } if self.slot(unless) == 0 => {
                    if (target as usize) < next {
                        self.machine.repeat();
                    }
                    next = target as usize;
                }
                Step::Jump { .. } => {}
                Step::Load { address, scalar, to } => {
                    let (address, mut bytes) = (self.slot(address), [0; size_of::<Slot>()]);
                    // SAFETY: the trusted plan has checked its indices.
                    unsafe { self.machine.read(address, &mut bytes[..scalar.bytes()])? };
                    self.set(to, slot_of(scalar, bytes));
                }
                Step::Store { address, scalar, value } => {
                    let (address, bytes) = (self.slot(address), self.slot(value).to_le_bytes());
                    // SAFETY: as above, and `check` has seen that an array which the entry writes is writable.
                    unsafe { self.machine.write(address, &bytes[..scalar.bytes()])? };
                }
                Step::Allocate { bytes, to } => {
                    self.set(to, 0);
                    if stacks.is_empty(Stack::Calls) {
                        temporaries.release_unless_in(&self.registers);
                    }
                    self.set(to, temporaries.zeroed(self.slot(bytes))?);
                }
                Step::Say { message, ref args } => {
                    let numbers: Vec<_> = args.iter().map(|&operand| self.slot(operand)).collect();
                    self.instance.console.say(message, &numbers)?;
                }
                Step::Drain => self.instance.console.drain()?,
                Step::Push { stack, ref values } => {
                    block.clear();
                    block.extend(values.iter().map(|&operand| self.slot(operand)));
                    stacks.push(stack, &block)?;
                }
                Step::Pop { stack, ref to } => {
                    to.iter().zip(stacks.pop(stack, to.len())?).for_each(|(&to, slot)| self.set(to, slot));
                }
                Step::Zero { field } => {
                    let field = &self.instance.fields[field as usize];
                    field.memory().zero(field.size())?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn set(&mut self, register: u32, slot: Slot) {
        self.registers[register as usize] = slot;
    }

    #[inline]
    fn slot(&self, operand: Operand) -> Slot {
        match operand {
            Operand::Value { param, component } => component_of(&self.args[param as usize], component as usize),
            Operand::Address { param } => self.machine.array_address(param as usize),
            Operand::Extent { param, axis } => self.args[param as usize].shape[usize::from(axis)] as Slot,
            Operand::Field { field } => self.instance.fields[field as usize].memory().address(),
            Operand::Scratch { offset } => self.machine.scratch_address() + Slot::from(offset),
            Operand::Constant(slot) => slot,
            Operand::Formula { formula } => self.instance.solution.slot(formula),
            Operand::Register(register) => self.registers[register as usize],
        }
    }
}

/// `bytes` has the scalar as it is in memory, then zeros.
fn slot_of(scalar: Scalar, bytes: [u8; size_of::<Slot>()]) -> Slot {
    if scalar == Scalar::U1 { (bytes[0] != 0).into() } else { Slot::from_le_bytes(bytes) }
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
