//! Runs an entry's plan, and collects the results.
//!
//! Invariant: this module knows no device. `qdc-bundle` has validated the plan and `check` the arguments, so every
//! index here is in range.

mod operands;
mod reach;
mod workspace;

use std::ops::Range;
use std::time::Instant;

use qdc_bundle::abi::Slot;
use qdc_bundle::{Entry, Span, Stack, Step, convert};
use smallvec::SmallVec;

pub(crate) use self::operands::Arguments;
use self::operands::Operands;
pub(crate) use self::reach::{Reach, Summed, Touched};
pub(crate) use self::workspace::Workspace;
use crate::dispatch::Trial;
use crate::module::Instance;
use crate::stacks::Stacks;
use crate::temporaries::Lease;
use crate::{Error, Results, Scalar};

/// One call's view of a device. It may put launches off, so long as their effects are the same.
pub(crate) trait Machine {
    /// Hears that the plan is going round a loop, and so may take long.
    fn repeat(&mut self) {}

    /// # Safety
    ///
    /// `block` must be what the task expects, and the memory that it leads to must be valid for all that the task does,
    /// until the next flush.
    unsafe fn launch(&mut self, task: usize, block: &[Slot], reach: Reach) -> Result<(), Error>;

    /// Hands the device every launch that has been put off.
    fn flush(&mut self) -> Result<(), Error>;

    /// Also waits for them.
    fn wait(&mut self) -> Result<(), Error>;

    /// Whether the device can run a [`Step::Do`] by itself. If so, the plan goes through its body once.
    fn open_loop(&mut self) -> bool {
        false
    }

    fn close_loop(&mut self, _flag: Slot) {}

    /// # Safety
    ///
    /// The device must have as many bytes at `address`.
    unsafe fn read(&mut self, address: Slot, target: &mut [u8]) -> Result<(), Error>;

    /// # Safety
    ///
    /// The device must have as many writable bytes at `address`.
    unsafe fn write(&mut self, address: Slot, source: &[u8]) -> Result<(), Error>;
}

/// What a plan needs while it runs. It is kept for the next one.
#[derive(Default)]
pub(crate) struct Memory {
    registers: Vec<Slot>,
    block: Vec<Slot>,
    ranges: Vec<Range<Slot>>,
    /// One for each open [`Step::Pick`].
    trials: Vec<Option<Trial>>,
    lease: Lease,
}

/// # Safety
///
/// As for [`crate::Entry::call`], and the arguments must have passed `check`.
#[inline]
pub(crate) unsafe fn run<'a>(
    instance: &Instance,
    Entry { signature, plan, .. }: &'a Entry,
    arguments: Arguments,
    (memory, stacks): (&mut Memory, &mut Stacks),
    machine: &mut impl Machine,
) -> Result<Results<'a>, Error> {
    let Memory { registers, block, ranges, trials, lease } = memory;
    registers.clear();
    registers.resize(plan.registers as usize, 0);
    trials.clear();
    let operands = Operands { instance, arguments, registers };
    let mut frame = Frame { instance, name: &signature.name, operands, machine, block, ranges, trials, lease };
    // SAFETY: by this function's contract.
    let outcome = unsafe { frame.run(&plan.steps, stacks) };
    let flushed = frame.machine.flush();
    frame.lease.end(&instance.temporaries);
    outcome.and(flushed)?;

    let mut results = Results { signature, bytes: SmallVec::new() };
    let mut operands = plan.results.iter();
    for element in signature.returns.elements() {
        for &operand in operands.by_ref().take(element.width()) {
            results.bytes.extend_from_slice(&frame.operands.slot(operand).to_le_bytes()[..element.scalar.bytes()]);
        }
    }
    Ok(results)
}

struct Frame<'a, M> {
    instance: &'a Instance,
    name: &'a str,
    operands: Operands<'a>,
    machine: &'a mut M,
    block: &'a mut Vec<Slot>,
    ranges: &'a mut Vec<Range<Slot>>,
    trials: &'a mut Vec<Option<Trial>>,
    lease: &'a mut Lease,
}

impl<M: Machine> Frame<'_, M> {
    /// # Safety
    ///
    /// As for [`run`].
    #[inline]
    unsafe fn run(&mut self, steps: &[Step], stacks: &mut Stacks) -> Result<(), Error> {
        let (is_profiled, mut open_loops, mut next) = (self.instance.profiler.is_on(), 0, 0);
        while let Some(step) = steps.get(next) {
            next += 1;
            let operands = &mut self.operands;
            match *step {
                Step::Launch { task, ref args, ref footprint } => {
                    operands.fill(self.block, args);
                    let (task, reach) = (task as usize, Reach::new(operands, footprint.as_ref()));
                    let started = is_profiled.then(|| self.machine.wait().map(|()| Instant::now())).transpose()?;
                    // SAFETY: the block is the one that the trusted plan asks for, made from checked arguments. Our
                    // caller vouches for the kernel's indices and for other threads.
                    unsafe { self.machine.launch(task, self.block, reach)? };
                    if let Some(started) = started {
                        self.machine.wait()?;
                        self.instance.profiler.record(self.name, task, started);
                    }
                }
                Step::Compute { operation, scalar, args, to } => {
                    operands.set(to, operation.evaluate(scalar, args.map(|operand| operands.slot(operand))));
                }
                Step::Convert { value, from, into, to } => operands.set(to, convert(operands.slot(value), from, into)),
                Step::Move { value, to } => operands.set(to, operands.slot(value)),
                Step::Jump { unless, target } if operands.slot(unless) == 0 => self.jump(&mut next, target),
                Step::Jump { .. } => {}
                Step::Load { address, scalar, to } => {
                    // SAFETY: the trusted plan has checked its indices.
                    let loaded = unsafe { load(self.machine, operands.slot(address), scalar)? };
                    operands.set(to, loaded);
                }
                Step::Apart { ref spans, ref pairs, to } => self.apart(spans, pairs, to),
                Step::Do => open_loops += u32::from(!is_profiled && self.machine.open_loop()),
                Step::While { flag, .. } if open_loops > 0 => {
                    self.machine.close_loop(operands.slot(flag));
                    open_loops -= 1;
                }
                Step::While { flag, target } => {
                    // SAFETY: the flag is in scratch memory, or the trusted plan has checked its indices.
                    if unsafe { load(self.machine, operands.slot(flag), Scalar::U1)? } != 0 {
                        self.jump(&mut next, target);
                    }
                }
                // SAFETY: by this function's contract.
                _ => unsafe { self.slow_step(step, stacks)? },
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`run`].
    #[inline(never)]
    unsafe fn slow_step(&mut self, step: &Step, stacks: &mut Stacks) -> Result<(), Error> {
        let Self { instance, operands, machine, block, .. } = self;
        match *step {
            Step::Store { address, scalar, value } => {
                let (address, bytes) = (operands.slot(address), operands.slot(value).to_le_bytes());
                // SAFETY: the trusted plan has checked its indices, and `check` that what the entry writes is writable.
                unsafe { machine.write(address, &bytes[..scalar.bytes()])? };
            }
            Step::Allocate { bytes, to } => {
                operands.set(to, 0);
                if stacks.is_empty(Stack::Calls) && self.lease.holds_more_than(operands.registers) {
                    machine.flush()?;
                    self.lease.release_unless_in(&instance.temporaries, operands.registers);
                }
                operands.set(to, self.lease.zeroed(&instance.temporaries, operands.slot(bytes))?);
            }
            Step::Say { message, ref args } => {
                operands.fill(block, args);
                instance.console.say(message, block)?;
            }
            Step::Drain => machine.flush().and_then(|()| instance.console.drain())?,
            Step::Push { stack, ref values } => {
                operands.fill(block, values);
                stacks.push(stack, block)?;
            }
            Step::Pop { stack, ref to } => {
                to.iter().zip(stacks.pop(stack, to.len())?).for_each(|(&to, slot)| operands.set(to, slot));
            }
            Step::Zero { field } => {
                let field = &instance.fields[field as usize];
                machine.flush().and_then(|()| field.memory().zero(field.size()))?;
            }
            Step::Pick { dispatcher, geometry, compatible, to } => {
                let case = [geometry, compatible].map(|operand| operands.slot(operand));
                let (picked, trial) = instance.dispatchers.pick(dispatcher as usize, case, || machine.wait())?;
                operands.set(to, picked.into());
                self.trials.push(trial);
            }
            Step::Picked => {
                if let Some(trial) = self.trials.pop().flatten() {
                    machine.wait()?;
                    instance.dispatchers.finish(trial);
                }
            }
            _ => unreachable!("`run` takes the other steps"),
        }
        Ok(())
    }

    #[inline]
    fn jump(&mut self, next: &mut usize, target: u32) {
        if (target as usize) < *next {
            self.machine.repeat();
        }
        *next = target as usize;
    }

    fn apart(&mut self, spans: &[Span], pairs: &[[u32; 2]], to: u32) {
        self.ranges.clear();
        self.ranges.extend(spans.iter().map(|span| self.operands.range(span)));
        let overlap = |pair: &[u32; 2]| reach::overlap(&self.ranges[pair[0] as usize], &self.ranges[pair[1] as usize]);
        self.operands.set(to, (!pairs.iter().any(overlap)).into());
    }
}

/// # Safety
///
/// The device must have a `scalar` at `address`.
#[inline]
unsafe fn load(machine: &mut impl Machine, address: Slot, scalar: Scalar) -> Result<Slot, Error> {
    let mut bytes = [0; size_of::<Slot>()];
    // SAFETY: by this function's contract.
    unsafe { machine.read(address, &mut bytes[..scalar.bytes()])? };
    Ok(if scalar == Scalar::U1 { (bytes[0] != 0).into() } else { Slot::from_le_bytes(bytes) })
}
