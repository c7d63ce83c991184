//! One call on the CPU, whose memory is the host's own.
//!
//! Invariant: a launch that is put off is independent of every launch made since.

use std::ptr;
use std::time::Instant;

use qdc_bundle::abi::{self, Slot};
use smallvec::SmallVec;

use super::pool::{Engagement, Job, MAX_JOBS};
use super::schedule::{self, Schedule};
use super::{Cpu, Task, payoff};
use crate::memory::address_of;
use crate::module::Instance;
use crate::plan::{self, Arguments, Machine, Reach, Touched, Workspace};
use crate::stacks::Stacks;
use crate::{Arg, Error, Results};

/// The launches that wait for any others which could share the pool with them, with no barrier between.
#[derive(Default)]
pub(crate) struct Waiting {
    jobs: SmallVec<[Job; MAX_JOBS]>,
    touched: Vec<Touched>,
    /// What the jobs point to.
    blocks: [Vec<Slot>; MAX_JOBS],
}

impl Cpu {
    /// # Safety
    ///
    /// As for [`plan::run`].
    #[inline]
    pub(crate) unsafe fn call<'a>(
        &self,
        instance: &'a Instance,
        position: usize,
        args: &[Arg],
        (Workspace { plan, scratch, waiting, .. }, stacks): (&mut Workspace, &mut Stacks),
        before_blocking: &mut dyn FnMut(),
    ) -> Result<Results<'a>, Error> {
        let entry = &instance.entries[position];
        let (size, name) = (entry.plan.scratch_bytes as usize, &entry.signature.name);
        if let missing @ 1.. = size.div_ceil(size_of::<Slot>()).saturating_sub(scratch.len()) {
            let refusal = |_| Error::OutOfMemory(format!("cannot allocate {size} bytes to call `{name}`"));
            scratch.try_reserve_exact(missing).map_err(refusal)?;
            scratch.resize(scratch.len() + missing, 0);
        }
        let arguments = Arguments { args, copies: &[], scratch: address_of(scratch.as_mut_ptr().cast()) };
        let mut call = Call { cpu: self, waiting, engagement: None, before_blocking };
        // SAFETY: by this function's contract.
        unsafe { plan::run(instance, entry, arguments, (plan, stacks), &mut call) }
    }
}

struct Call<'a> {
    cpu: &'a Cpu,
    waiting: &'a mut Waiting,
    engagement: Option<Engagement<'a>>,
    /// It is called ahead of any task that is not known to be brief.
    before_blocking: &'a mut dyn FnMut(),
}

impl Call<'_> {
    /// # Safety
    ///
    /// As for [`Machine::launch`].
    #[inline(never)]
    unsafe fn share(&mut self, task: usize, job: Job, block: &[Slot], reach: Reach) {
        let iterations = job.schedule.units().saturating_mul(abi::unit(self.cpu.level).into());
        let Some(arrays) =
            reach.summed().filter(|arrays| payoff::is_likely(arrays, iterations, job.schedule.threads()))
        else {
            return self.put_off(job, block, reach);
        };
        self.engagement.get_or_insert_with(|| self.cpu.pool.engage());
        // SAFETY: by this function's contract. The arrays overlap no others, and whatever is waiting is independent.
        let with_copies = || unsafe { self.cpu.pool.run_on_copies(job, block, &arrays) };
        self.cpu.records[task].launch(with_copies, || {
            let start = Instant::now();
            // SAFETY: likewise.
            unsafe { self.cpu.pool.run(&[job]) };
            start.elapsed()
        });
    }

    fn put_off(&mut self, job: Job, block: &[Slot], reach: Reach) {
        let Waiting { jobs, touched, blocks } = self.waiting;
        let copy = &mut blocks[jobs.len()];
        block.clone_into(copy);
        jobs.push(Job { args: copy.as_ptr(), ..job });
        touched.push(reach.touched());
    }

    /// Runs what is waiting, unless a launch with this `reach` can go ahead of it or join it.
    #[inline(never)]
    fn make_way(&mut self, reach: Reach) {
        let (Waiting { jobs, touched, .. }, next) = (&*self.waiting, reach.touched());
        if jobs.len() == MAX_JOBS || touched.iter().any(|earlier| earlier.conflicts_with(&next)) {
            self.run_waiting();
        }
    }

    #[inline(never)]
    fn run_waiting(&mut self) {
        self.engagement.get_or_insert_with(|| self.cpu.pool.engage());
        // SAFETY: by the contract of `launch`. The jobs are independent, and the ABI lets disjoint ranges run at once.
        unsafe { self.cpu.pool.run(&self.waiting.jobs) };
        self.waiting.jobs.clear();
        self.waiting.touched.clear();
    }
}

impl Machine for Call<'_> {
    fn repeat(&mut self) {
        (self.before_blocking)();
    }

    #[inline]
    unsafe fn launch(&mut self, task: usize, block: &[Slot], reach: Reach) -> Result<(), Error> {
        if !self.waiting.jobs.is_empty() {
            self.make_way(reach);
        }
        let args = block.as_ptr();
        let (function, units, cost) = match self.cpu.tasks[task] {
            Task::Serial { body } => (body, 1, None),
            // SAFETY: by this function's contract.
            Task::Parallel { body, size, cost } => (body, unsafe { size.count(args) }, cost),
            Task::ForGpus => unreachable!("only a variant launches it"),
        };
        if units == 0 {
            return Ok(());
        }
        if !schedule::is_brief(units, cost) {
            (self.before_blocking)();
            let schedule = (units > 1).then(|| Schedule::new(units, cost, self.cpu.threads()));
            if let Some(schedule) = schedule.filter(|schedule| schedule.threads() > 1) {
                // SAFETY: by this function's contract.
                unsafe { self.share(task, Job { function, args, schedule }, block, reach) };
                return Ok(());
            }
        }
        // SAFETY: by this function's contract, and the range is the task's own count.
        unsafe { function.run(args, 0..units, true) };
        Ok(())
    }

    #[inline]
    fn flush(&mut self) -> Result<(), Error> {
        if !self.waiting.jobs.is_empty() {
            self.run_waiting();
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<(), Error> {
        self.flush()
    }

    #[inline]
    unsafe fn read(&mut self, address: Slot, target: &mut [u8]) -> Result<(), Error> {
        self.flush()?;
        // SAFETY: by this function's contract.
        unsafe { target.as_mut_ptr().copy_from(ptr::with_exposed_provenance(address as usize), target.len()) };
        Ok(())
    }

    unsafe fn write(&mut self, address: Slot, source: &[u8]) -> Result<(), Error> {
        self.flush()?;
        // SAFETY: by this function's contract.
        unsafe { source.as_ptr().copy_to(ptr::with_exposed_provenance_mut(address as usize), source.len()) };
        Ok(())
    }
}
