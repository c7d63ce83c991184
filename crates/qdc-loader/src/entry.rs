//! A kernel or a routine that a host program can call.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use qdc_bundle::Operand;

use crate::choice::Engine;
use crate::gpu::Gpu;
use crate::gradient::{Adjoint, Gradient, no_gradient};
use crate::module::Instance;
use crate::plan::Workspace;
use crate::stacks::Stacks;
use crate::{Arg, Error, Field, Results, Signature, check};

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
        unsafe { self.instance.run(self.position, args, &mut Stacks::default(), &mut || {}) }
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
        let mut notify = || pending.take().map_or((), |notify| notify());
        // SAFETY: the contract is the same.
        unsafe { self.instance.run(self.position, args, &mut Stacks::default(), &mut notify) }
    }

    /// If it is a kernel with checkpoints: the entry that goes on from one, whose label is its last argument.
    pub fn resume(&self) -> Option<Self> {
        let name = &self.signature().name;
        let is_own = |it: &qdc_bundle::Entry| it.signature.name.strip_suffix(qdc_bundle::Entry::RESUME) == Some(name);
        self.instance.entries.iter().position(is_own).map(|position| self.sibling(position))
    }

    /// Its adjoint, or why it has none. That takes the same arguments, each array followed by its gradient if it has
    /// one, and needs the values that this entry's call left. It adds to the gradients of what the call read.
    pub fn grad(&self) -> Result<Self, Error> {
        let needless = || no_gradient(&self.signature().name, "it uses no array that is declared `needs_grad=True`");
        Ok(self.sibling(self.adjoint()?.ok_or_else(|| Error::Gradient(needless()))?.position))
    }

    /// What [`Tape::call`](crate::Tape::call) takes: the parameters of its adjoint, then any that only it has. Without
    /// an adjoint, that is its own signature.
    pub fn taped_signature(&self) -> &Signature {
        self.adjoint().ok().flatten().map_or(self.signature(), |adjoint| &adjoint.taped)
    }

    /// The fields that it uses, private ones too. Copies of an adjoint's can be put back, to run it after other calls
    /// have changed them.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let instance = &self.instance;
        let used = instance.entries[self.position].plan.operands().filter_map(|operand| match operand {
            Operand::Field { field } if !instance.console.is_log(field) => Some(field as usize),
            _ => None,
        });
        used.collect::<BTreeSet<_>>().into_iter().map(|position| instance.fields[position].clone())
    }

    /// `None` if it needs none.
    pub(crate) fn adjoint(&self) -> Result<Option<&Adjoint>, Error> {
        match &self.instance.kinships[self.position].gradient {
            Gradient::Needless => Ok(None),
            Gradient::Refused(refusal) => Err(Error::Gradient(refusal.clone())),
            Gradient::Made(adjoint) => Ok(Some(adjoint)),
        }
    }

    pub(crate) fn sibling(&self, position: usize) -> Self {
        Self { instance: self.instance.clone(), position }
    }
}

impl Instance {
    /// Calls the entry at `position`. It is not generic, so that it is compiled once, here, with the checks inlined.
    ///
    /// # Safety
    ///
    /// As for [`Entry::call`].
    pub(crate) unsafe fn run(
        &self,
        position: usize,
        args: &[Arg],
        stacks: &mut Stacks,
        before_blocking: &mut dyn FnMut(),
    ) -> Result<Results<'_>, Error> {
        self.check(position, args)?;
        // SAFETY: the arguments are checked, and our caller vouches for the rest.
        unsafe { self.run_checked(position, args, stacks, before_blocking) }
    }

    #[inline]
    pub(crate) fn check(&self, position: usize, args: &[Arg]) -> Result<(), Error> {
        check::arguments(&self.entries[position].signature, &self.kinships[position].gradient_params, args, self.gpu())
    }

    /// # Safety
    ///
    /// As for [`Entry::call`], and `args` must have passed [`Self::check`].
    pub(crate) unsafe fn run_checked(
        &self,
        position: usize,
        args: &[Arg],
        stacks: &mut Stacks,
        before_blocking: &mut dyn FnMut(),
    ) -> Result<Results<'_>, Error> {
        let _turn = self.console.take_turn(position, before_blocking);
        Workspace::with(|workspace| match &self.engine {
            // SAFETY: by this function's contract.
            Engine::Cpu(cpu) => unsafe { cpu.call(self, position, args, (workspace, stacks), before_blocking) },
            Engine::Gpu(program) => {
                before_blocking();
                // SAFETY: by this function's contract.
                unsafe { program.call(self, position, args, (workspace, stacks)) }
            }
        })
    }

    #[inline]
    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.engine.gpu().map(Arc::as_ref)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entry").field(&self.signature().name).finish()
    }
}
