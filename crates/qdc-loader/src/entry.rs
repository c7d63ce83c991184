//! A kernel or a routine that a host program can call.

use std::fmt;
use std::sync::Arc;

use crate::choice::Engine;
use crate::module::Instance;
use crate::stacks::Stacks;
use crate::{Arg, Error, Results, Signature, check};

/// A kernel or a routine of a [`Module`](crate::Module). It keeps the module's code and fields alive, and is cheap to clone.
#[derive(Clone)]
pub struct Entry {
    pub(crate) instance: Arc<Instance>,
    pub(crate) position: usize,
}

impl Entry {
    /// Its name, docstring, parameters and result types.
    #[inline]
    pub fn signature(&self) -> &Signature {
        &self.instance.entries[self.position].signature
    }

    /// Checks `args` against the parameters, and runs the kernel.
    ///
    /// On the CPU, it has finished when this returns. On a GPU it may only be queued, unless it has results or writes
    /// a host array. Whatever is asked of the device afterwards happens after it.
    ///
    /// Several threads may call at once. The calling thread runs kernel code, so it needs stack for the kernel's
    /// local variables.
    ///
    /// # Safety
    ///
    /// - With these arguments and the fields' present contents, every index that the kernel uses must be in bounds.
    ///   Types and ranks are checked, but not, say, that two arrays are equally long.
    /// - Until it returns, no other thread may write a field or an array that the kernel uses, or read one that it
    ///   writes. That includes other calls: a kernel's atomics are atomic only among its own iterations.
    #[inline]
    pub unsafe fn call(&self, args: &[Arg]) -> Result<Results<'_>, Error> {
        // SAFETY: the contract is the same.
        unsafe { self.run(args, &mut Stacks::default(), &mut || {}) }
    }

    /// As [`call`](Self::call), but first runs `before_blocking` if the kernel reaches a task that may take more than a
    /// few microseconds. A language binding can release its interpreter's lock there, and spare small calls that cost.
    ///
    /// # Safety
    ///
    /// As for [`call`](Self::call).
    #[inline]
    pub unsafe fn call_with(&self, args: &[Arg], before_blocking: impl FnOnce()) -> Result<Results<'_>, Error> {
        let mut pending = Some(before_blocking);
        // SAFETY: the contract is the same.
        unsafe { self.run(args, &mut Stacks::default(), &mut || pending.take().map_or((), |notify| notify())) }
    }

    /// Not generic, so that it is compiled once, here, with the checks and the plan runner inlined.
    unsafe fn run(
        &self,
        args: &[Arg],
        stacks: &mut Stacks,
        before_blocking: &mut dyn FnMut(),
    ) -> Result<Results<'_>, Error> {
        let instance = &*self.instance;
        let entry = &instance.entries[self.position];
        check::arguments(&entry.signature, args, instance.engine.gpu().map(Arc::as_ref))?;
        let _turn = instance.console.take_turn(self.position, before_blocking);
        match &instance.engine {
            // SAFETY: the arguments are checked, and our caller vouches for the rest.
            Engine::Cpu(cpu) => unsafe { cpu.call(instance, entry, args, stacks, before_blocking) },
            Engine::Gpu(program) => {
                before_blocking();
                // SAFETY: as above.
                unsafe { program.call(instance, self.position, args, stacks) }
            }
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entry").field(&self.signature().name).finish()
    }
}
