//! A bundle's code on one GPU, and how a call runs it.
//!
//! Invariant: all of an entry's kernels are compiled before its first is queued, so an entry that the driver cannot
//! compile has no effect.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use qdc_bundle::{Bundle, Entry, Task};

use super::batch::Shape;
use super::call::Call;
use super::host_arrays::HostArrays;
use super::recording::Recording;
use super::{Allocation, Batch, Code, Coverage, Gpu, Kernel, lock};
use crate::module::Instance;
use crate::plan::{self, Arguments, Workspace};
use crate::stacks::Stacks;
use crate::{Arg, Error, Results};

/// Past this many sequences of launches, they are all forgotten.
const MAX_RECORDINGS: usize = 1024;

pub(crate) struct Program {
    /// They are dropped ahead of the kernels that they name.
    recordings: Mutex<HashMap<Box<[Shape]>, Recording>>,
    pub(super) uses_graphs: bool,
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
        uses_graphs: bool,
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
        Ok(Self { recordings: Mutex::default(), uses_graphs, tasks: tasks.collect(), refusals, variants, gpu })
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
        (Workspace { plan: memory, scratch: scratch_copy, batch, .. }, stacks): (&mut Workspace, &mut Stacks),
    ) -> Result<Results<'a>, Error> {
        if let Some(refusal) = &self.refusals[position] {
            return Err(Error::Unsupported(format!(
                "cannot run on {} ({}): {refusal}",
                self.gpu.arch(),
                self.gpu.name
            )));
        }
        let entry @ Entry { plan, .. } = self.variants[position].as_ref().unwrap_or(&instance.entries[position]);
        plan.tasks().try_for_each(|task| self.tasks[task].compile())?;
        let scratch = self.allocate(plan.scratch_bytes as usize)?;
        // SAFETY: by this function's contract.
        let host_arrays = unsafe { HostArrays::upload(&self.gpu, entry, args)? };

        scratch_copy.clear();
        let arguments = Arguments { args, copies: host_arrays.addresses(), scratch: scratch.address() };
        let mut call = Call { program: self, batch, scratch: &scratch, scratch_size: plan.scratch_bytes, scratch_copy };
        // SAFETY: by this function's contract.
        let outcome = unsafe { plan::run(instance, entry, arguments, (memory, stacks), &mut call) };
        // A failure leaves host arrays as far on as it does on the CPU.
        if matches!(outcome, Ok(_) | Err(Error::Failed { .. })) {
            self.gpu.device.submit()?;
            // SAFETY: by this function's contract.
            unsafe { host_arrays.download()? };
        }
        outcome
    }

    /// Queues a batch.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`], for each of its launches.
    pub(super) unsafe fn play(&self, batch: &mut Batch) -> Result<(), Error> {
        let (mut recordings, (shapes, blocks)) = (lock(&self.recordings), batch.sorted());
        if !recordings.contains_key(shapes) {
            if recordings.len() == MAX_RECORDINGS {
                self.gpu.device.sync()?;
                recordings.clear();
            }
            recordings.insert(shapes.into(), Recording::new(self, shapes, blocks.clone().map(<[_]>::len))?);
        }
        // SAFETY: the contract is the same.
        unsafe { recordings.get_mut(shapes).expect("it has been made").play(self, blocks) }
    }

    pub(super) fn task(&self, task: usize) -> &Task {
        &self.tasks[task].task
    }

    pub(super) fn kernel(&self, task: usize) -> &dyn Kernel {
        &**self.tasks[task].kernel.get().expect("a call compiles its tasks first")
    }

    pub(super) fn allocate(&self, size: usize) -> Result<Allocation, Error> {
        self.gpu.allocate(size).map_err(|error| error.while_allocating(size, "a launch"))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // The kernels may still be running. Nobody is left to be told that one failed.
        let _ = self.gpu.device.sync();
    }
}

impl LazyTask {
    fn compile(&self) -> Result<(), Error> {
        if self.kernel.get().is_some() {
            return Ok(());
        }
        let Task { symbol, source, .. } = &self.task;
        let code = self.code.clone().expect("an entry is refused unless its tasks have code");
        let kernel = code.kernel(&self.task).map_err(|error| match error {
            Error::Device(why) => Error::Device(format!("cannot compile task `{symbol}` ({source}): {why}")),
            other => other,
        })?;
        self.kernel.get_or_init(|| kernel);
        Ok(())
    }
}
