//! A queue on which each command follows the last, and the transfers that go through it.
//!
//! Commands are recorded into a ring of batches, so the host prepares one while the device runs the others.
//!
//! Invariant: a barrier follows every command. A batch and its staging memory are reused only once it has finished.

use std::sync::Arc;
use std::{ptr, slice};

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use super::buffer::Buffer;
use super::context::{Context, Owned, failed};
use crate::Error;

const BATCHES: usize = 8;
const STAGING_BYTES: usize = 2 << 20;
/// The most that a device may ask of a buffer offset.
const STAGING_ALIGNMENT: usize = 256;

/// A buffer, and an offset in it.
pub(in crate::drivers) type Location<'a> = (&'a Buffer, u64);

pub(in crate::drivers) struct Queue {
    context: Arc<Context>,
    handle: vk::Queue,
    batches: Vec<Batch>,
    current: usize,
    /// [`STAGING_BYTES`] for each batch.
    staging: Buffer,
    mapping: *mut u8,
    /// How much of its share the current batch has taken.
    staged: usize,
}

// SAFETY: the mapping is the queue's own, and Vulkan's objects belong to no thread.
unsafe impl Send for Queue {}

struct Batch {
    pool: Owned<vk::CommandPool>,
    commands: vk::CommandBuffer,
    finished: Owned<vk::Fence>,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Idle,
    Recording,
    Submitted,
}

impl Queue {
    pub(in crate::drivers) fn new(context: &Arc<Context>) -> Result<Self, Error> {
        // SAFETY: the device was made with this queue, which nothing else uses.
        let handle = unsafe { context.device.get_device_queue(context.abilities.queue_family, 0) };
        let batches = (0..BATCHES).map(|_| Batch::new(context)).collect::<Result<_, _>>()?;
        let (staging, mapping) = Buffer::mapped(context, (BATCHES * STAGING_BYTES) as u64)?;
        Ok(Self { context: context.clone(), handle, batches, current: 0, staging, mapping, staged: 0 })
    }

    /// Adds the one transfer, dispatch or graph that `command` records.
    pub(in crate::drivers) fn record(
        &mut self,
        command: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<(), Error> {
        let commands = self.batches[self.current].begin()?;
        command(&self.context.device, commands);
        // SAFETY: the buffer is recording.
        unsafe { barrier(&self.context.device, commands) };
        Ok(())
    }

    /// Puts up to [`STAGING_BYTES`] where the next command can read them.
    pub(in crate::drivers) fn stage(&mut self, bytes: &[u8]) -> Result<(vk::Buffer, u64), Error> {
        let offset = self.reserve(bytes.len())?;
        // SAFETY: the range is within the mapping, and the device is not using it.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.mapping.add(offset), bytes.len()) };
        Ok((self.staging.handle(), offset as u64))
    }

    pub(in crate::drivers) fn upload(&mut self, (buffer, start): Location, source: &[u8]) -> Result<(), Error> {
        for (piece, offset) in source.chunks(STAGING_BYTES).zip((start..).step_by(STAGING_BYTES)) {
            let staged = self.stage(piece)?;
            self.transfer((buffer.handle(), offset), staged, piece.len() as u64)?;
        }
        Ok(())
    }

    pub(in crate::drivers) fn download(&mut self, (buffer, start): Location, target: &mut [u8]) -> Result<(), Error> {
        for (piece, offset) in target.chunks_mut(STAGING_BYTES).zip((start..).step_by(STAGING_BYTES)) {
            let staged = self.reserve(piece.len())?;
            self.transfer((self.staging.handle(), staged as u64), (buffer.handle(), offset), piece.len() as u64)?;
            self.wait()?;
            // SAFETY: the range is within the mapping, and the device has finished writing it.
            piece.copy_from_slice(unsafe { slice::from_raw_parts(self.mapping.add(staged), piece.len()) });
        }
        Ok(())
    }

    pub(in crate::drivers) fn copy(&mut self, to: Location, from: Location, size: u64) -> Result<(), Error> {
        self.transfer((to.0.handle(), to.1), (from.0.handle(), from.1), size)
    }

    pub(in crate::drivers) fn zero(&mut self, (buffer, offset): Location, size: u64) -> Result<(), Error> {
        // SAFETY: by the contract of `Device::zero`.
        self.record(|device, commands| unsafe { device.cmd_fill_buffer(commands, buffer.handle(), offset, size, 0) })
    }

    pub(in crate::drivers) fn submit(&mut self) -> Result<(), Error> {
        let (device, batch) = (&self.context.device, &mut self.batches[self.current]);
        if batch.state != State::Recording {
            return Ok(());
        }
        (batch.state, self.current, self.staged) = (State::Idle, (self.current + 1) % BATCHES, 0);
        let info = vk::SubmitInfo::default().command_buffers(slice::from_ref(&batch.commands));
        // SAFETY: the buffer is recording, the fence is not in use, and `&mut self` keeps other threads off the queue.
        unsafe {
            device.end_command_buffer(batch.commands).map_err(failed("vkEndCommandBuffer"))?;
            device.reset_fences(&[*batch.finished]).map_err(failed("vkResetFences"))?;
            device.queue_submit(self.handle, &[info], *batch.finished).map_err(failed("vkQueueSubmit"))?;
        }
        batch.state = State::Submitted;
        Ok(())
    }

    pub(in crate::drivers) fn wait(&mut self) -> Result<(), Error> {
        let submitted = self.submit();
        self.batches.iter_mut().try_for_each(Batch::wait).and(submitted)
    }

    fn transfer(&mut self, to: (vk::Buffer, u64), from: (vk::Buffer, u64), size: u64) -> Result<(), Error> {
        let region = [vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size }];
        // SAFETY: by the contract of `Device`, the ranges are within their buffers and apart.
        self.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, from.0, to.0, &region) })
    }

    /// Returns the offset of staging memory that belongs to the batch which the next command goes into.
    fn reserve(&mut self, size: usize) -> Result<usize, Error> {
        assert!(size <= STAGING_BYTES);
        if self.staged + size > STAGING_BYTES {
            self.submit()?;
        }
        self.batches[self.current].begin()?;
        let offset = self.current * STAGING_BYTES + self.staged;
        self.staged += size.next_multiple_of(STAGING_ALIGNMENT);
        Ok(offset)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // If the device is lost, it is not using the batches either.
        let _ = self.wait();
    }
}

/// Makes later commands, and the host, wait for the earlier ones and see what they wrote.
///
/// # Safety
///
/// `commands` must be recording.
pub(super) unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    let work = Stage::DRAW_INDIRECT | Stage::COMPUTE_SHADER | Stage::TRANSFER;
    let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
    let reads = Access::INDIRECT_COMMAND_READ | Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
    let barrier = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(reads | writes)];
    // SAFETY: by this function's contract.
    unsafe { device.cmd_pipeline_barrier(commands, work, work | Stage::HOST, Default::default(), &barrier, &[], &[]) };
}

/// A command buffer, and the pool that holds it alone.
pub(super) fn command_buffer(
    context: &Arc<Context>,
    level: vk::CommandBufferLevel,
) -> Result<(Owned<vk::CommandPool>, vk::CommandBuffer), Error> {
    let device = &context.device;
    let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.abilities.queue_family);
    // SAFETY: the family is the queue's, and the pool is new.
    unsafe {
        let pool = device.create_command_pool(&info, None).map_err(failed("vkCreateCommandPool"))?;
        let pool = context.own(pool, ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(*pool).level(level).command_buffer_count(1);
        Ok((pool, device.allocate_command_buffers(&info).map_err(failed("vkAllocateCommandBuffers"))?[0]))
    }
}

impl Batch {
    fn new(context: &Arc<Context>) -> Result<Self, Error> {
        let (pool, commands) = command_buffer(context, vk::CommandBufferLevel::PRIMARY)?;
        // SAFETY: a fence needs nothing.
        let fence = unsafe { context.device.create_fence(&vk::FenceCreateInfo::default(), None) };
        let finished = context.own(fence.map_err(failed("vkCreateFence"))?, ash::Device::destroy_fence);
        Ok(Self { pool, commands, finished, state: State::Idle })
    }

    /// Starts recording, unless it already has.
    fn begin(&mut self) -> Result<vk::CommandBuffer, Error> {
        self.wait()?;
        if self.state == State::Idle {
            let device = &self.pool.context.device;
            let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            // SAFETY: the device is not using the pool's one buffer.
            unsafe {
                device.reset_command_pool(*self.pool, Default::default()).map_err(failed("vkResetCommandPool"))?;
                device.begin_command_buffer(self.commands, &info).map_err(failed("vkBeginCommandBuffer"))?;
            }
            self.state = State::Recording;
        }
        Ok(self.commands)
    }

    fn wait(&mut self) -> Result<(), Error> {
        if self.state == State::Submitted {
            // SAFETY: the fence was submitted, so it will be signalled unless the device is lost.
            let waited = unsafe { self.pool.context.device.wait_for_fences(&[*self.finished], true, u64::MAX) };
            waited.map_err(failed("vkWaitForFences"))?;
            self.state = State::Idle;
        }
        Ok(())
    }
}
