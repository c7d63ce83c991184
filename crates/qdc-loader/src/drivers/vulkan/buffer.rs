//! Buffers, each with an allocation of its own.
//!
//! Invariant: no request passes a limit of the device, which Vulkan would not have to refuse.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Kind};

use super::context::{Context, Owned, failed};
use crate::Error;
use crate::gpu::Address;

pub(in crate::drivers) struct Buffer {
    handle: Owned<vk::Buffer>,
    memory: Owned<vk::DeviceMemory>,
    _count: Count,
}

impl Buffer {
    pub(in crate::drivers) fn on_device(context: &Arc<Context>, size: u64) -> Result<Self, Error> {
        Self::new(context, size, &[Kind::DEVICE_LOCAL, Kind::empty()])
    }

    /// A buffer that the host can reach, and where, for as long as it lives.
    pub(super) fn mapped(context: &Arc<Context>, size: u64) -> Result<(Self, *mut u8), Error> {
        let coherent = Kind::HOST_VISIBLE | Kind::HOST_COHERENT;
        // The host reads memory that it does not cache very slowly.
        let buffer = Self::new(context, size, &[coherent | Kind::HOST_CACHED, coherent])?;
        // SAFETY: the memory is visible to the host, and not yet mapped.
        let start = unsafe { context.device.map_memory(*buffer.memory, 0, size, vk::MemoryMapFlags::empty()) };
        Ok((buffer, start.map_err(failed("vkMapMemory"))?.cast()))
    }

    pub(in crate::drivers) fn handle(&self) -> vk::Buffer {
        *self.handle
    }

    pub(super) fn address(&self) -> Address {
        let info = vk::BufferDeviceAddressInfo::default().buffer(*self.handle);
        // SAFETY: the buffer was made to have one, and is bound.
        unsafe { self.handle.context.device.get_buffer_device_address(&info) }
    }

    /// `kinds` are the kinds of memory that will do, best first.
    fn new(context: &Arc<Context>, size: u64, kinds: &[Kind]) -> Result<Self, Error> {
        let (device, abilities) = (&context.device, &context.abilities);
        within(size, abilities.max_allocation_bytes, "bytes in one allocation (maxMemoryAllocationSize)")?;
        let count = Count::take(context)?;
        let transfers = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let usage = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::INDIRECT_BUFFER | transfers;
        // SAFETY: the size is within the limit.
        let handle = unsafe { device.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None) };
        let handle = context.own(handle.map_err(failed("vkCreateBuffer"))?, ash::Device::destroy_buffer);
        // SAFETY: the buffer is this device's.
        let needs = unsafe { device.get_buffer_memory_requirements(*handle) };

        let types = (0..).zip(abilities.memory.memory_types_as_slice());
        let types = types.filter(|(index, _)| needs.memory_type_bits >> index & 1 == 1);
        let found = kinds.iter().find_map(|&kind| types.clone().find(|(_, it)| it.property_flags.contains(kind)));
        let (index, memory_type) = found.ok_or_else(|| Error::Device(format!("the device has no {kinds:?} memory")))?;
        within(needs.size, abilities.memory.memory_heaps[memory_type.heap_index as usize].size, "bytes in its heap")?;

        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the type exists, and the size and the count are within the limits.
        let memory = unsafe { device.allocate_memory(&info.push_next(&mut flags), None) };
        let memory = context.own(memory.map_err(failed("vkAllocateMemory"))?, ash::Device::free_memory);
        // SAFETY: the memory is as the buffer needs.
        unsafe { device.bind_buffer_memory(*handle, *memory, 0) }.map_err(failed("vkBindBufferMemory"))?;
        Ok(Self { handle, memory, _count: count })
    }
}

fn within(wanted: u64, limit: u64, what: &str) -> Result<(), Error> {
    if wanted <= limit { Ok(()) } else { Err(Error::OutOfMemory(format!("the device allows {limit} {what}"))) }
}

/// One of the allocations that a device allows.
struct Count(Arc<Context>);

impl Count {
    fn take(context: &Arc<Context>) -> Result<Self, Error> {
        let (count, taken) = (Self(context.clone()), context.allocations.fetch_add(1, Ordering::Relaxed) + 1);
        let limit = context.abilities.limits.max_memory_allocation_count;
        within(taken.into(), limit.into(), "allocations (maxMemoryAllocationCount)").map(|()| count)
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        self.0.allocations.fetch_sub(1, Ordering::Relaxed);
    }
}
