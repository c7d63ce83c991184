//! Any device with Vulkan 1.2, buffer device addresses and 64-bit integers.
//!
//! Invariant: kernels reach memory only by address, so there are no descriptors, and all pipelines have one layout.

pub(super) mod buffer;
pub(super) mod context;
mod graph;
pub(super) mod physical;
pub(super) mod pipeline;
pub(super) mod queue;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use qdc_bundle::abi::Slot;
use qdc_bundle::{Feature, Target, Task};

use super::Adapters;
use crate::Error;
use crate::error::list;
use crate::gpu::{
    Adapter, Address, BlockLimits, Class, Code, Command, Device, Graph, Handles, Kernel, LaunchLimits, lock,
};
use crate::value::as_bytes;
use buffer::Buffer;
use context::{Context, Owned};
use physical::{Abilities, Physical};
use queue::Queue;

/// Unused bytes on each side of an allocation, for software drivers. lavapipe runs the rest of a loop's body after
/// every invocation has left it, and still performs a uniform load there: `while i >= 0: i = parent[i]` reads
/// `parent[-1]`.
const SOFTWARE_MARGIN: u64 = 4096;

pub(super) fn find() -> Result<Adapters, Error> {
    Ok(Physical::all()?.into_iter().map(|physical| Box::new(physical) as _).collect())
}

impl Adapter for Physical {
    fn name(&self) -> &str {
        &self.name
    }

    fn class(&self) -> Class {
        self.class
    }

    fn meets_minimum(&self) -> Result<(), String> {
        self.abilities.as_ref().map(drop).map_err(String::clone)
    }

    fn fit(&self, target: &Target) -> Result<u32, String> {
        let Target::Vulkan { features, .. } = target else { return Err("is not SPIR-V".to_owned()) };
        let has = &self.abilities.as_ref()?.features;
        let lacking: Vec<_> = features.iter().filter(|it| !has.contains(it)).map(|it| it.name()).collect();
        if lacking.is_empty() { Ok(0) } else { Err(format!("needs {}, which the device lacks", list(lacking))) }
    }

    fn block_limits(&self) -> BlockLimits {
        let Abilities { subgroup, limits, .. } = self.abilities.as_ref().expect("it meets the minimum");
        let threads = limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0]);
        BlockLimits { subgroup: *subgroup, threads, shared_bytes: limits.max_compute_shared_memory_size }
    }

    fn open(&self, _: Handles) -> Result<Arc<dyn Device>, Error> {
        let context = Context::open(self)?;
        let pushed = vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE);
        let pushed = [pushed.size(size_of::<Address>() as u32)];
        let layout =
            pipeline::layout(&context, &vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed))?;
        let state = Mutex::new(State { queue: Queue::new(&context)?, buffers: BTreeMap::new() });
        let margin = if self.class == Class::Software { SOFTWARE_MARGIN } else { 0 };
        Ok(Arc::new(Vulkan { state, layout, margin, context }))
    }
}

struct Vulkan {
    state: Mutex<State>,
    layout: Owned<vk::PipelineLayout>,
    margin: u64,
    context: Arc<Context>,
}

struct State {
    queue: Queue,
    /// By the address of their first byte.
    buffers: BTreeMap<Address, Buffer>,
}

/// Transfers take a buffer and an offset, where kernels take an address.
fn locate(buffers: &BTreeMap<Address, Buffer>, address: Address) -> (&Buffer, u64) {
    let (start, buffer) = buffers.range(..=address).next_back().expect("the address is in an allocation");
    (buffer, address - start)
}

impl Device for Vulkan {
    fn allocate(&self, size: u64) -> Result<Address, Error> {
        let buffer = Buffer::on_device(&self.context, size + 2 * self.margin)?;
        let address = buffer.address();
        lock(&self.state).buffers.insert(address, buffer);
        Ok(address + self.margin)
    }

    fn free(&self, address: Address, _: u64) {
        lock(&self.state).buffers.remove(&(address - self.margin));
    }

    fn upload(&self, to: Address, source: &[u8]) -> Result<(), Error> {
        let State { queue, buffers } = &mut *lock(&self.state);
        queue.upload(locate(buffers, to), source)
    }

    fn download(&self, from: Address, target: &mut [u8]) -> Result<(), Error> {
        let State { queue, buffers } = &mut *lock(&self.state);
        queue.download(locate(buffers, from), target)
    }

    fn copy(&self, to: Address, from: Address, size: u64) -> Result<(), Error> {
        let State { queue, buffers } = &mut *lock(&self.state);
        queue.copy(locate(buffers, to), locate(buffers, from), size)
    }

    fn zero(&self, at: Address, size: u64) -> Result<(), Error> {
        let State { queue, buffers } = &mut *lock(&self.state);
        queue.zero(locate(buffers, at), size)
    }

    fn load(self: Arc<Self>, target: &Target, code: &[u8]) -> Result<Arc<dyn Code>, Error> {
        let shuffles =
            matches!(target, Target::Vulkan { features, .. } if features.contains(&Feature::SubgroupShuffle));
        Ok(Arc::new(Shader { device: self, words: pipeline::words(code)?, needs_full_subgroups: shuffles }))
    }

    fn limits(&self) -> LaunchLimits {
        LaunchLimits { blocks: self.context.abilities.blocks, inline_slots: None, loops: false }
    }

    fn record(self: Arc<Self>, commands: &[Command]) -> Option<Result<Box<dyn Graph>, Error>> {
        Some(graph::record(self, commands))
    }

    fn submit(&self) -> Result<(), Error> {
        lock(&self.state).queue.submit()
    }

    fn sync(&self) -> Result<(), Error> {
        lock(&self.state).queue.wait()
    }
}

struct Shader {
    device: Arc<Vulkan>,
    words: Vec<u32>,
    needs_full_subgroups: bool,
}

impl Code for Shader {
    fn kernel(self: Arc<Self>, _: &Task) -> Result<Box<dyn Kernel>, Error> {
        let Vulkan { context, layout, .. } = &*self.device;
        let module = pipeline::module(context, &self.words)?;
        let handle = pipeline::compile(&module, c"main", layout, self.needs_full_subgroups)?;
        Ok(Box::new(Pipeline { handle, device: self.device.clone() }))
    }
}

struct Pipeline {
    handle: Owned<vk::Pipeline>,
    device: Arc<Vulkan>,
}

impl Kernel for Pipeline {
    unsafe fn launch(&self, blocks: u32, _: u32, slots: &[Slot]) -> Result<(), Error> {
        // SAFETY: the grid fits the device. Our caller vouches for what the kernel does.
        lock(&self.device.state).queue.record(|device, commands| unsafe {
            self.device.bind(commands, *self.handle, slots);
            device.cmd_dispatch(commands, blocks, 1, 1);
        })
    }

    fn handle(&self) -> u64 {
        self.handle.as_raw()
    }
}

impl Vulkan {
    /// # Safety
    ///
    /// `commands` must be recording, `pipeline` one of this device's, and `block` the address of an argument block.
    unsafe fn bind(&self, commands: vk::CommandBuffer, pipeline: vk::Pipeline, block: &[Slot]) {
        let device = &self.context.device;
        // SAFETY: by this function's contract.
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            device.cmd_push_constants(commands, *self.layout, vk::ShaderStageFlags::COMPUTE, 0, as_bytes(block));
        }
    }
}
