//! What a plan pushes while it records a tape.

use qdc_bundle::Stack;
use qdc_bundle::abi::Slot;

use crate::Error;

#[derive(Default)]
pub(crate) struct Stacks([Vec<Slot>; 2]);

impl Stacks {
    pub(crate) fn is_empty(&self, stack: Stack) -> bool {
        self.0[stack as usize].is_empty()
    }

    pub(crate) fn push(&mut self, stack: Stack, values: &[Slot]) -> Result<(), Error> {
        let slots = &mut self.0[stack as usize];
        let refusal = |_| Error::OutOfMemory("cannot allocate room for one more launch on a tape".into());
        slots.try_reserve(values.len()).map_err(refusal).map(|()| slots.extend_from_slice(values))
    }

    pub(crate) fn pop(&mut self, stack: Stack, count: usize) -> Result<impl Iterator<Item = Slot>, Error> {
        let slots = &mut self.0[stack as usize];
        let refusal = || Error::Access("an adjoint has more launches to undo than its tape has recorded".into());
        Ok(slots.drain(slots.len().checked_sub(count).ok_or_else(refusal)?..))
    }
}
