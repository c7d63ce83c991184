//! A stand-in for Metal in qdc's own tests, which runs the `metal:spirv` target on Vulkan.
//!
//! That target's "metallib" is SPIR-V from the same naga module as the real one. Each buffer index is a binding of
//! descriptor set 0.

use std::ffi::CString;
use std::sync::Arc;

use ash::khr::push_descriptor;
use ash::vk;
use qdc_bundle::abi::{METAL_BLOCK_BUFFER, METAL_HEAP_BUFFERS};
use qdc_bundle::{Target, Task};

use super::{Backend, Dispatch};
use crate::Error;
use crate::drivers::Adapters;
use crate::drivers::vulkan::buffer::Buffer;
use crate::drivers::vulkan::context::{Context, Owned, failed};
use crate::drivers::vulkan::physical::Physical;
use crate::drivers::vulkan::pipeline;
use crate::drivers::vulkan::queue::{Location, Queue};
use crate::gpu::{Adapter, BlockLimits, Class, Device, Handles};

const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

pub(in crate::drivers) fn find() -> Result<Adapters, Error> {
    let stand_in = |physical: Physical| StandIn { name: format!("Metal stand-in on {}", physical.name()), physical };
    Ok(Physical::all()?.into_iter().map(|physical| Box::new(stand_in(physical)) as _).collect())
}

struct StandIn {
    name: String,
    physical: Physical,
}

impl Adapter for StandIn {
    fn name(&self) -> &str {
        &self.name
    }

    fn class(&self) -> Class {
        Class::Software
    }

    fn meets_minimum(&self) -> Result<(), String> {
        self.physical.meets_minimum()
    }

    fn fit(&self, target: &Target) -> Result<u32, String> {
        if *target == (Target::Metal { compiled: true }) { Ok(0) } else { Err("is not `metal:spirv`".to_owned()) }
    }

    fn block_limits(&self) -> BlockLimits {
        self.physical.block_limits()
    }

    fn open(&self, _: Handles) -> Result<Arc<dyn Device>, Error> {
        let context = Context::open(&self.physical)?;
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(STORAGE).descriptor_count(1);
        let binding = binding.stage_flags(vk::ShaderStageFlags::COMPUTE);
        let bindings: Vec<_> = indices().map(|index| binding.binding(index)).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let info = info.flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
        // SAFETY: with this feature, the context enables push descriptors, which lavapipe has.
        let set = unsafe { context.device.create_descriptor_set_layout(&info, None) };
        let set = set.map_err(failed("vkCreateDescriptorSetLayout"))?;
        let set = context.own(set, ash::Device::destroy_descriptor_set_layout);
        let layout = pipeline::layout(&context, &vk::PipelineLayoutCreateInfo::default().set_layouts(&[*set]))?;
        let descriptors = push_descriptor::Device::new(&context.instance.0, &context.device);
        super::open(OnVulkan { queue: Queue::new(&context)?, layout, _set: set, descriptors, context })
    }
}

fn indices() -> impl Iterator<Item = u32> {
    [METAL_BLOCK_BUFFER].into_iter().chain(METAL_HEAP_BUFFERS.iter().copied())
}

struct OnVulkan {
    queue: Queue,
    layout: Owned<vk::PipelineLayout>,
    _set: Owned<vk::DescriptorSetLayout>,
    descriptors: push_descriptor::Device,
    context: Arc<Context>,
}

impl Backend for OnVulkan {
    type Buffer = Buffer;
    type Library = Owned<vk::ShaderModule>;
    type Pipeline = Owned<vk::Pipeline>;

    fn max_buffer_bytes(&self) -> u64 {
        self.context.abilities.limits.max_storage_buffer_range.into()
    }

    fn blocks(&self) -> u32 {
        self.context.abilities.blocks
    }

    fn allocate(&mut self, size: u64) -> Result<Buffer, Error> {
        Buffer::on_device(&self.context, size)
    }

    fn upload(&mut self, to: Location, source: &[u8]) -> Result<(), Error> {
        self.queue.upload(to, source)
    }

    fn download(&mut self, from: Location, target: &mut [u8]) -> Result<(), Error> {
        self.queue.download(from, target)
    }

    fn copy(&mut self, to: Location, from: Location, size: u64) -> Result<(), Error> {
        assert!([to.1, from.1, size].iter().all(|it| it % 4 == 0), "macOS copies only whole words");
        self.queue.copy(to, from, size)
    }

    fn zero(&mut self, at: Location, size: u64) -> Result<(), Error> {
        self.queue.zero(at, size)
    }

    fn library(&mut self, code: &[u8], _: bool) -> Result<Self::Library, Error> {
        pipeline::module(&self.context, &pipeline::words(code)?)
    }

    fn pipeline(&mut self, library: &Self::Library, task: &Task) -> Result<Self::Pipeline, Error> {
        let name = CString::new(&*task.symbol).map_err(|fault| Error::InvalidPayload(fault.to_string()))?;
        pipeline::compile(library, &name, &self.layout, false)
    }

    unsafe fn dispatch(
        &mut self,
        Dispatch { pipeline, heap, arguments, blocks, .. }: Dispatch<Self>,
    ) -> Result<(), Error> {
        let (buffer, offset) = self.queue.stage(arguments)?;
        let block = [vk::DescriptorBufferInfo { buffer, offset, range: arguments.len() as u64 }];
        let heap = [vk::DescriptorBufferInfo { buffer: heap.handle(), offset: 0, range: vk::WHOLE_SIZE }];
        let write = |index| {
            let write = vk::WriteDescriptorSet::default().dst_binding(index).descriptor_type(STORAGE);
            write.buffer_info(if index == METAL_BLOCK_BUFFER { &block } else { &heap })
        };
        let (writes, compute): (Vec<_>, _) = (indices().map(write).collect(), vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the descriptors fit the layout. Our caller vouches for what the kernel does.
        self.queue.record(|device, commands| unsafe {
            device.cmd_bind_pipeline(commands, compute, **pipeline);
            self.descriptors.cmd_push_descriptor_set(commands, compute, *self.layout, 0, &writes);
            device.cmd_dispatch(commands, blocks, 1, 1);
        })
    }

    fn submit(&mut self) -> Result<(), Error> {
        self.queue.submit()
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.queue.wait()
    }
}
