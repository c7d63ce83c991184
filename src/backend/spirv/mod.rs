//! The back end for Vulkan 1.2: each task becomes a SPIR-V module of its own, written with rspirv.
//!
//! Invariant: a module's capabilities, extensions and float controls are all derived from its list of [`Feature`]s,
//! and a feature is listed only when an instruction needs it.

mod arithmetic;
mod control;
mod memory;
mod task;
mod writer;

use std::collections::BTreeSet;

use qdc_bundle::Feature;
use rspirv::binary::{Assemble, Disassemble};
use rspirv::dr::Module;

use self::task::Lowering;
use super::mlir::Output;
use crate::ir::Function;

/// What a driver may assume about floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Specials {
    /// Nothing: it keeps NaNs, infinities and signed zeros. Not every device can.
    Preserved,
    /// That there are no NaNs or infinities, and that the sign of a zero does not matter. This is Vulkan's default.
    Ignored,
}

pub struct Shader {
    pub module: Module,
    pub features: BTreeSet<Feature>,
}

impl Shader {
    /// Compiles a task at [`Stage::Shader`](crate::passes::Stage::Shader), for blocks of `threads` unless it states its own.
    pub fn new(task: &Function, threads: u32, specials: Specials) -> Self {
        let threads = task.grid_block().map_or(threads, |block| block.threads.into());
        Lowering::task(task, threads).finish(threads, specials)
    }
}

/// The binary form of a payload, and otherwise the disassembly.
pub fn write(module: &Module, output: Output) -> Vec<u8> {
    match output {
        Output::Payload => module.assemble().into_iter().flat_map(u32::to_le_bytes).collect(),
        _ => (module.disassemble() + "\n\n").into_bytes(),
    }
}
