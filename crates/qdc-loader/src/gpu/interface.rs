//! What a driver provides.
//!
//! Invariant: a device is one queue. Each transfer or launch starts after the one before it has finished, and sees all
//! that it wrote. So memory can be used again as soon as its last use is queued.

use std::sync::Arc;

use qdc_bundle::abi::Slot;
use qdc_bundle::{Target, Task};

use crate::Error;

/// A place in device memory, as kernels take it.
pub(crate) type Address = Slot;

/// Kinds of device, from the last choice to the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(dead_code, reason = "which are made depends on the drivers that are built")]
pub(crate) enum Class {
    /// A GPU API that runs on the CPU, more slowly than the CPU's own code.
    Software,
    Cpu,
    Integrated,
    Discrete,
}

/// The addresses of the caller's own objects, in the driver's API.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Handles {
    pub(crate) stream: Option<usize>,
    pub(crate) context: Option<usize>,
}

/// A device that has been found, but not opened.
pub(crate) trait Adapter {
    fn name(&self) -> &str;

    fn class(&self) -> Class;

    /// Says what it lacks, if it can run no bundle at all.
    fn meets_minimum(&self) -> Result<(), String> {
        Ok(())
    }

    /// How well a payload suits it, where more is better. The error is a sentence that lacks the payload as its subject.
    fn fit(&self, target: &Target) -> Result<u32, String>;

    fn block_limits(&self) -> BlockLimits;

    fn open(&self, handles: Handles) -> Result<Arc<dyn Device>, Error>;
}

/// What one block of a grid may be.
#[derive(Clone, Copy)]
pub(crate) struct BlockLimits {
    /// The lanes that each subgroup has.
    pub(crate) subgroup: u32,
    pub(crate) threads: u32,
    pub(crate) shared_bytes: u32,
}

impl BlockLimits {
    /// Those of a device that has room for whatever the compiler builds for it.
    #[allow(dead_code, reason = "whether it is used depends on the drivers that are built")]
    pub(crate) fn with_subgroups_of(subgroup: u32) -> Self {
        Self { subgroup, threads: u32::MAX, shared_bytes: u32::MAX }
    }
}

/// No size is zero, and every range lies within one allocation. The caller waits with [`sync`](Self::sync) before it
/// frees memory, and before it drops a [`Code`], a [`Kernel`] or a [`Graph`].
pub(crate) trait Device: Send + Sync {
    /// The contents are unspecified. [`Error::OutOfMemory`] says only why the memory was refused.
    fn allocate(&self, size: u64) -> Result<Address, Error>;

    fn free(&self, address: Address, size: u64);

    /// It no longer needs `source` when it returns.
    fn upload(&self, to: Address, source: &[u8]) -> Result<(), Error>;

    /// It has filled `target` when it returns.
    fn download(&self, from: Address, target: &mut [u8]) -> Result<(), Error>;

    /// The two ranges are apart, and all three numbers are multiples of 4.
    fn copy(&self, to: Address, from: Address, size: u64) -> Result<(), Error>;

    /// Both numbers are multiples of 4.
    fn zero(&self, at: Address, size: u64) -> Result<(), Error>;

    /// `target` is one that [`Adapter::fit`] accepts. The code may be left uncompiled until a kernel is asked for.
    fn load(self: Arc<Self>, target: &Target, code: &[u8]) -> Result<Arc<dyn Code>, Error>;

    fn limits(&self) -> LaunchLimits;

    /// `None` if the driver has no graphs.
    fn record(self: Arc<Self>, _commands: &[Command]) -> Option<Result<Box<dyn Graph>, Error>> {
        None
    }

    /// Has the device start on all that is queued, where that does not happen by itself.
    fn submit(&self) -> Result<(), Error>;

    /// Waits for all that is queued.
    fn sync(&self) -> Result<(), Error>;

    fn native_stream(self: Arc<Self>) -> Option<Arc<dyn NativeStream>> {
        None
    }
}

/// A device whose queue other libraries in the process can name. It copies any bytes, not only whole words.
pub(crate) trait NativeStream: Device {
    fn handle(&self) -> usize;

    /// Waits for the work of those libraries too.
    fn sync_all_streams(&self) -> Result<(), Error>;

    /// Marks the end of what is queued.
    fn mark(self: Arc<Self>) -> Result<Box<dyn Marker>, Error>;
}

pub(crate) trait Marker: Send + Sync {
    /// It does not wait. A failure counts as no, and is left for [`Device::sync`] to report.
    fn is_reached(&self) -> bool;
}

#[derive(Clone, Copy)]
pub(crate) struct LaunchLimits {
    /// A grid that keeps the device busy, and that it allows.
    pub(crate) blocks: u32,
    /// A longer argument block is passed by its address, and with `None` every one is. The [`GRID_SLOTS`] ahead of it then
    /// hold the number of blocks on each of three axes, as `u32`.
    pub(crate) inline_slots: Option<usize>,
    /// Whether a graph may hold loops.
    pub(crate) loops: bool,
}

pub(crate) const GRID_SLOTS: usize = 2;

/// One payload, on a device.
pub(crate) trait Code: Send + Sync {
    fn kernel(self: Arc<Self>, task: &Task) -> Result<Box<dyn Kernel>, Error>;
}

/// One task, ready to run.
pub(crate) trait Kernel: Send + Sync {
    /// Queues `blocks` blocks of `threads` threads.
    ///
    /// # Safety
    ///
    /// `slots` must be what the task expects, and the memory that they lead to must be valid for all that it does.
    unsafe fn launch(&self, blocks: u32, threads: u32, slots: &[Slot]) -> Result<(), Error>;

    /// What the driver calls it, if that has graphs.
    #[allow(dead_code, reason = "whether it is used depends on the drivers that are built")]
    fn handle(&self) -> u64 {
        0
    }
}

/// One part of a graph.
#[allow(dead_code, reason = "whether it is read depends on the drivers that are built")]
pub(crate) struct Command<'a> {
    /// Otherwise it may run at the same time as the one before, and waits only for what that does.
    pub(crate) waits: bool,
    pub(crate) action: Action<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    /// As for [`Kernel::launch`].
    Launch { kernel: &'a dyn Kernel, blocks: u32, threads: u32, slots: &'a [Slot] },
    /// Starts a loop.
    Do,
    /// Ends it, unless the byte at this address is other than zero.
    While(Address),
}

/// Commands that a driver has recorded, and can queue as one.
pub(crate) trait Graph: Send {
    /// Gives the command at `position` another grid and other slots, or another flag, from the next launch on.
    fn update(&mut self, position: usize, action: Action) -> Result<(), Error>;

    /// # Safety
    ///
    /// As for [`Kernel::launch`], for each of its launches.
    unsafe fn launch(&self) -> Result<(), Error>;
}
