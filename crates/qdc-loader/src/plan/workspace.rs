//! The host memory that a call works in. Each thread keeps its own, so only its first calls allocate.

use std::cell::Cell;

use qdc_bundle::abi::Slot;

use super::Memory;
use crate::{cpu, gpu};

#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) plan: Memory,
    /// The CPU's scratch memory, or a copy of a GPU's.
    pub(crate) scratch: Vec<Slot>,
    pub(crate) waiting: cpu::Waiting,
    pub(crate) batch: gpu::Batch,
}

thread_local! {
    static IDLE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl Workspace {
    /// A call within another, or from a thread that is ending, gets a new one.
    #[inline]
    pub(crate) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let mut workspace = IDLE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = work(&mut workspace);
        _ = IDLE.try_with(|idle| idle.set(Some(workspace)));
        result
    }
}
