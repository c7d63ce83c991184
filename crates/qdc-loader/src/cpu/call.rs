//! One call on the CPU, whose memory is the host's own.

use std::ptr;

use qdc_bundle::Entry;
use qdc_bundle::abi::Slot;
use smallvec::SmallVec;

use super::Cpu;
use crate::memory::address_of;
use crate::module::Instance;
use crate::plan::{self, Machine};
use crate::stacks::Stacks;
use crate::{Arg, Error, Results};

/// Scratch memory up to this size, in slots, stays on the stack.
const INLINE_SCRATCH: usize = 64;

impl Cpu {
    /// # Safety
    ///
    /// As for [`plan::run`].
    #[inline]
    pub(crate) unsafe fn call<'a>(
        &self,
        instance: &Instance,
        entry: &'a Entry,
        args: &[Arg],
        stacks: &mut Stacks,
        before_blocking: &mut dyn FnMut(),
    ) -> Result<Results<'a>, Error> {
        let (mut scratch, size) = (SmallVec::<[Slot; INLINE_SCRATCH]>::new(), entry.plan.scratch_bytes as usize);
        let slots = size.div_ceil(size_of::<Slot>());
        scratch.try_reserve_exact(slots).map_err(|_| {
            Error::OutOfMemory(format!("cannot allocate {size} bytes to call `{}`", entry.signature.name))
        })?;
        scratch.resize(slots, 0);
        let mut call = Call { cpu: self, args, scratch: address_of(scratch.as_mut_ptr().cast()), before_blocking };
        // SAFETY: by this function's contract.
        unsafe { plan::run(instance, entry, args, stacks, &mut call) }
    }
}

struct Call<'a, 'arg> {
    cpu: &'a Cpu,
    args: &'a [Arg<'arg>],
    scratch: Slot,
    before_blocking: &'a mut dyn FnMut(),
}

impl Machine for Call<'_, '_> {
    #[inline]
    fn array_address(&self, param: usize) -> Slot {
        self.args[param].address()
    }

    #[inline]
    fn scratch_address(&self) -> Slot {
        self.scratch
    }

    fn repeat(&mut self) {
        (self.before_blocking)();
    }

    #[inline]
    unsafe fn launch(&mut self, task: usize, block: &[Slot]) -> Result<(), Error> {
        // SAFETY: the contract is the same.
        unsafe { self.cpu.launch(task, block, self.before_blocking) };
        Ok(())
    }

    unsafe fn read(&mut self, address: Slot, target: &mut [u8]) -> Result<(), Error> {
        // SAFETY: by this function's contract.
        unsafe { target.as_mut_ptr().copy_from(ptr::with_exposed_provenance(address as usize), target.len()) };
        Ok(())
    }

    unsafe fn write(&mut self, address: Slot, source: &[u8]) -> Result<(), Error> {
        // SAFETY: by this function's contract.
        unsafe { source.as_ptr().copy_to(ptr::with_exposed_provenance_mut(address as usize), source.len()) };
        Ok(())
    }
}
