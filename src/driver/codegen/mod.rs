//! Takes tasks through a target's own passes and its back end, each by itself, and joins the pieces into payloads.

mod code_object;
mod llvm;
pub mod metal;
pub mod vulkan;

use qdc_bundle::Usage;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cache::Key;
use super::unit::Unit;
use super::{Cache, Fallible, Phase, Progress, Target};
use crate::backend::mlir::Output;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Op};

pub struct Payload {
    pub target: qdc_bundle::Target,
    pub bytes: Vec<u8>,
    /// Each has yet to be given the payload's position.
    pub usage: Vec<Usage>,
}

/// The work for one target.
pub struct Batch<'a> {
    units: &'a [&'a Unit],
    target: Target,
    cache: &'a Cache,
    progress: &'a Progress,
}

impl<'a> Batch<'a> {
    pub fn new(units: &'a [&'a Unit], target: Target, cache: &'a Cache, progress: &'a Progress) -> Self {
        progress.expect(units.len());
        Self { units, target, cache, progress }
    }

    /// What `compile` gives, or once gave, for each unit. The error is that of the first unit with one.
    fn pieces<T: Serialize + DeserializeOwned + Send>(
        &self,
        compile: impl Fn(&Unit) -> Fallible<T> + Sync,
    ) -> Fallible<Vec<T>> {
        let piece = |&unit: &&Unit| {
            let key = Key::of(&(unit.key, format!("{:?}", self.target)));
            if let Some(piece) = self.progress.time(Phase::Cache, || self.cache.get(key)) {
                self.progress.reuse(self.target);
                return Ok(piece);
            }
            let piece = self.progress.compile(self.target, &unit.task.name, || compile(unit))?;
            self.progress.time(Phase::Cache, || self.cache.put(key, &piece));
            Ok(piece)
        };
        self.units.par_iter().with_max_len(1).map(piece).collect::<Vec<_>>().into_iter().collect()
    }

    fn join<T>(&self, join: impl FnOnce() -> T) -> T {
        self.progress.time(Phase::Linking, join)
    }
}

pub fn payloads(batch: &Batch) -> Fallible<Vec<Payload>> {
    match batch.target {
        Target::Llvm(platform) => llvm::payloads(batch, platform),
        Target::Vulkan(variants) => vulkan::payloads(batch, variants),
        Target::Metal(language) => metal::payloads(batch, language),
    }
}

/// `output` is any but [`Output::Payload`].
pub fn text(units: &[&Unit], target: Target, output: Output) -> Fallible<Vec<u8>> {
    match target {
        Target::Llvm(platform) => llvm::text(units, platform, output),
        _ if matches!(output, Output::Mlir | Output::Llvm) => {
            let message = format!("the code for {} goes through neither MLIR nor LLVM", target.family());
            Err(Diagnostic::error("no-such-stage", message).help("its stages are `shader` and `asm`").into())
        }
        Target::Vulkan(variants) => vulkan::text(units, variants),
        Target::Metal(language) => metal::text(units, language),
    }
}

/// What a task takes of a GPU.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Footprint {
    registers: Option<u32>,
    shared_bytes: u32,
}

impl Footprint {
    /// As much as the IR tells.
    fn of(lowered: &Function) -> Self {
        let mut shared_bytes = 0;
        lowered.body.walk(&mut |inst| {
            if inst.op == Op::Shared
                && let Some(buffer) = lowered.types[inst.results[0]].as_buffer()
            {
                shared_bytes += buffer.width * buffer.scalar.bytes() as u32;
            }
        });
        Self { registers: None, shared_bytes }
    }

    fn usage(self, unit: &Unit) -> Usage {
        Usage { payload: 0, task: unit.position, registers: self.registers, shared_bytes: self.shared_bytes }
    }
}
