//! A graph as a secondary command buffer.
//!
//! Invariant: it names only the addresses of its grids and argument blocks, so it is recorded once for any arguments.

use std::sync::Arc;

use ash::vk::{self, Handle};
use qdc_bundle::abi::Slot;

use super::context::{Owned, failed};
use super::{Vulkan, locate, queue};
use crate::Error;
use crate::gpu::{Action, Command, GRID_SLOTS, Graph, lock};

struct Recorded {
    _pool: Owned<vk::CommandPool>,
    commands: vk::CommandBuffer,
    device: Arc<Vulkan>,
}

pub(super) fn record(vulkan: Arc<Vulkan>, all: &[Command]) -> Result<Box<dyn Graph>, Error> {
    let (pool, commands) = queue::command_buffer(&vulkan.context, vk::CommandBufferLevel::SECONDARY)?;
    let (device, inheritance) = (&vulkan.context.device, vk::CommandBufferInheritanceInfo::default());
    let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
    // SAFETY: the buffer is new. Each kernel is a pipeline of this device, and by the contract of `LaunchLimits` its
    // block has a grid ahead of it.
    unsafe {
        device
            .begin_command_buffer(commands, &info.inheritance_info(&inheritance))
            .map_err(failed("vkBeginCommandBuffer"))?;
        for (position, &Command { waits, action }) in all.iter().enumerate() {
            let Action::Launch { kernel, slots, .. } = action else { unreachable!("its limits allow no loop") };
            if waits && position > 0 {
                queue::barrier(device, commands);
            }
            vulkan.bind(commands, vk::Pipeline::from_raw(kernel.handle()), slots);
            let state = lock(&vulkan.state);
            let (buffer, offset) = locate(&state.buffers, slots[0] - size_of::<[Slot; GRID_SLOTS]>() as u64);
            device.cmd_dispatch_indirect(commands, buffer.handle(), offset);
        }
        device.end_command_buffer(commands).map_err(failed("vkEndCommandBuffer"))?;
    }
    Ok(Box::new(Recorded { _pool: pool, commands, device: vulkan }))
}

impl Graph for Recorded {
    fn update(&mut self, _: usize, _: Action) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn launch(&self) -> Result<(), Error> {
        // SAFETY: the buffer is complete, and may be pending already. Our caller vouches for what its kernels do.
        let execute = |device: &ash::Device, batch| unsafe { device.cmd_execute_commands(batch, &[self.commands]) };
        lock(&self.device.state).queue.record(execute)
    }
}
