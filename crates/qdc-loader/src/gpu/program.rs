//! A bundle's code on one GPU, and how a call runs it.
//!
//! Invariant: all of an entry's kernels are compiled before its first is queued, so an entry that the driver cannot
//! compile has no effect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use qdc_bundle::abi::Slot;
use qdc_bundle::{Bundle, Entry, Task};

use super::host_arrays::HostArrays;
use super::{Allocation, Code, Coverage, Gpu, Kernel};
use crate::module::Instance;
use crate::plan::{self, Machine};
use crate::stacks::Stacks;
use crate::value::as_bytes;
use crate::{Arg, Error, Results};

pub(crate) struct Program {
    tasks: Vec<LazyTask>,
    /// For each entry, why it cannot be called.
    refusals: Vec<Option<String>>,
    /// As in [`Coverage`].
    variants: Vec<Option<Entry>>,
    gpu: Arc<Gpu>,
}

struct LazyTask {
    task: Task,
    code: Option<Arc<dyn Code>>,
    kernel: OnceLock<Box<dyn Kernel>>,
}

impl Program {
    pub(crate) fn load(
        gpu: Arc<Gpu>,
        bundle: &Bundle,
        Coverage { payloads, refusals, variants }: Coverage,
    ) -> Result<Self, Error> {
        let load = |position: usize| {
            let payload = &bundle.payloads()[position];
            Ok((position, gpu.device.clone().load(payload.target(), payload.bytes()?)?))
        };
        let used: BTreeSet<_> = payloads.iter().flatten().copied().collect();
        let loaded = used.into_iter().map(load).collect::<Result<BTreeMap<_, _>, Error>>()?;
        let tasks = bundle.index().tasks.iter().zip(payloads).map(|(task, position)| LazyTask {
            task: task.clone(),
            code: position.map(|position| loaded[&position].clone()),
            kernel: OnceLock::new(),
        });
        Ok(Self { tasks: tasks.collect(), refusals, variants, gpu })
    }

    #[inline]
    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    /// Calls the entry at `position`.
    ///
    /// # Safety
    ///
    /// As for [`plan::run`].
    #[inline(never)]
    pub(crate) unsafe fn call<'a>(
        &'a self,
        instance: &'a Instance,
        position: usize,
        args: &[Arg],
        stacks: &mut Stacks,
    ) -> Result<Results<'a>, Error> {
        if let Some(refusal) = &self.refusals[position] {
            return Err(Error::Unsupported(format!(
                "cannot run on {} ({}): {refusal}",
                self.gpu.arch(),
                self.gpu.name
            )));
        }
        let entry @ Entry { signature, plan, .. } =
            self.variants[position].as_ref().unwrap_or(&instance.entries[position]);
        plan.tasks().try_for_each(|task| self.tasks[task].kernel().map(drop))?;
        let scratch = self.temporary(plan.scratch_bytes as usize, &signature.name)?;
        // SAFETY: by this function's contract.
        let host_arrays = unsafe { HostArrays::upload(&self.gpu, entry, args)? };

        let scratch_copy = Vec::new();
        let mut call =
            Call { program: self, args, host_arrays, scratch, scratch_size: plan.scratch_bytes, scratch_copy };
        // SAFETY: by this function's contract.
        let outcome = unsafe { plan::run(instance, entry, args, stacks, &mut call) };
        // A failure leaves host arrays as far on as it does on the CPU.
        if matches!(outcome, Ok(_) | Err(Error::Failed { .. })) {
            self.gpu.device.submit()?;
            // SAFETY: by this function's contract.
            unsafe { call.host_arrays.download()? };
        }
        outcome
    }

    /// # Safety
    ///
    /// As for [`Kernel::launch`].
    unsafe fn launch(&self, lazy: &LazyTask, block: &[Slot]) -> Result<(), Error> {
        let (task, kernel, limits) = (&lazy.task, lazy.kernel()?, self.gpu.device.limits());
        let (blocks, threads) = (task.blocks(block, limits.blocks), task.kind.block_threads());
        if block.len() <= limits.inline_slots {
            // SAFETY: by this function's contract.
            return unsafe { kernel.launch(blocks, threads, block) };
        }
        let copy = self.temporary(size_of_val(block), &task.symbol)?;
        copy.write(0, as_bytes(block))?;
        // SAFETY: as above. By the ABI, a task with so many slots expects their address.
        unsafe { kernel.launch(blocks, threads, &[copy.address()]) }
    }

    fn temporary(&self, size: usize, user: &str) -> Result<Allocation, Error> {
        self.gpu.allocate(size).map_err(|error| error.while_allocating(size, format_args!("a launch of `{user}`")))
    }
}

struct Call<'a, 'arg> {
    program: &'a Program,
    args: &'a [Arg<'arg>],
    host_arrays: HostArrays,
    scratch: Allocation,
    scratch_size: u32,
    /// Empty unless it is up to date. A kernel's results then cost one wait, however many they are.
    scratch_copy: Vec<u8>,
}

impl Machine for Call<'_, '_> {
    fn array_address(&self, param: usize) -> Slot {
        self.host_arrays.address(param).unwrap_or_else(|| self.args[param].address())
    }

    fn scratch_address(&self) -> Slot {
        self.scratch.address()
    }

    unsafe fn launch(&mut self, task: usize, block: &[Slot]) -> Result<(), Error> {
        self.scratch_copy.clear();
        // SAFETY: the contract is the same.
        unsafe { self.program.launch(&self.program.tasks[task], block) }
    }

    unsafe fn read(&mut self, address: Slot, target: &mut [u8]) -> Result<(), Error> {
        let offset = address.wrapping_sub(self.scratch.address());
        if offset >= self.scratch_size.into() {
            return self.program.gpu.device.download(address, target);
        }
        if self.scratch_copy.is_empty() {
            self.scratch_copy.resize(self.scratch_size as usize, 0);
            self.scratch.read(0, &mut self.scratch_copy)?;
        }
        target.copy_from_slice(&self.scratch_copy[offset as usize..][..target.len()]);
        Ok(())
    }

    unsafe fn write(&mut self, address: Slot, source: &[u8]) -> Result<(), Error> {
        self.scratch_copy.clear();
        self.program.gpu.device.upload(address, source)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // The kernels may still be running. Nobody is left to be told that one failed.
        let _ = self.gpu.device.sync();
    }
}

impl LazyTask {
    fn kernel(&self) -> Result<&dyn Kernel, Error> {
        if let Some(kernel) = self.kernel.get() {
            return Ok(&**kernel);
        }
        let Task { symbol, source, .. } = &self.task;
        let code = self.code.clone().expect("an entry is refused unless its tasks have code");
        let kernel = code.kernel(&self.task).map_err(|error| match error {
            Error::Device(why) => Error::Device(format!("cannot compile task `{symbol}` ({source}): {why}")),
            other => other,
        })?;
        Ok(&**self.kernel.get_or_init(|| kernel))
    }
}
