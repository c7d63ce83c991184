//! One call on a GPU. Its launches gather in a batch until the host needs the device, or the call ends.

use qdc_bundle::abi::Slot;

use super::{Allocation, Batch, Program};
use crate::Error;
use crate::plan::{Machine, Reach};
use crate::value::{as_bytes, overwrite};

pub(super) struct Call<'a> {
    pub(super) program: &'a Program,
    pub(super) batch: &'a mut Batch,
    pub(super) scratch: &'a Allocation,
    pub(super) scratch_size: u32,
    /// Empty unless it is up to date. A kernel's results then cost one wait, however many they are.
    pub(super) scratch_copy: &'a mut Vec<Slot>,
}

impl Machine for Call<'_> {
    unsafe fn launch(&mut self, task: usize, block: &[Slot], reach: Reach) -> Result<(), Error> {
        self.scratch_copy.clear();
        self.batch.launch(task, block, reach.touched());
        if self.batch.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        if self.batch.is_empty() {
            return Ok(());
        }
        // SAFETY: by the contract of `launch`.
        let played = unsafe { self.program.play(self.batch) };
        self.batch.clear();
        played
    }

    fn wait(&mut self) -> Result<(), Error> {
        self.flush().and_then(|()| self.program.gpu().device.sync())
    }

    fn open_loop(&mut self) -> bool {
        let is_possible = self.program.uses_graphs && self.program.gpu().device.limits().loops;
        if is_possible {
            self.batch.open_loop();
        }
        is_possible
    }

    fn close_loop(&mut self, flag: Slot) {
        self.batch.close_loop(flag);
    }

    unsafe fn read(&mut self, address: Slot, target: &mut [u8]) -> Result<(), Error> {
        self.flush()?;
        let offset = address.wrapping_sub(self.scratch.address());
        if offset >= self.scratch_size.into() {
            return self.program.gpu().device.download(address, target);
        }
        if self.scratch_copy.is_empty() {
            self.scratch_copy.resize((self.scratch_size as usize).div_ceil(size_of::<Slot>()), 0);
            overwrite(self.scratch_copy, |bytes| self.scratch.read(0, bytes))?;
        }
        target.copy_from_slice(&as_bytes(self.scratch_copy)[offset as usize..][..target.len()]);
        Ok(())
    }

    unsafe fn write(&mut self, address: Slot, source: &[u8]) -> Result<(), Error> {
        self.scratch_copy.clear();
        self.flush().and_then(|()| self.program.gpu().device.upload(address, source))
    }
}
