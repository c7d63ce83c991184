//! Chooses the variants of each task that a bundle holds for Vulkan, where nearly every feature is optional.
//!
//! Invariant: a task's variants are in order of preference and all differ, and the last needs only what the task
//! cannot do without.

use qdc_bundle::{Feature, Target};
use serde::{Deserialize, Serialize};

use super::{Batch, Footprint, Payload};
use crate::backend::mlir::Output;
use crate::backend::spirv::{self, Shader, Specials};
use crate::driver::Fallible;
use crate::driver::unit::Unit;
use crate::ir::{Function, Scalar};
use crate::passes::{Gpu, Stage};

/// Vulkan allows a subgroup of one thread.
const SHUFFLES: Option<u32> = Some(1);

/// Each has less than the one before. They follow how common the features are: nearly every device can shuffle,
/// many can add an `f32` atomically, and few an `f64`.
const DEVICES: [Gpu; 4] = [
    device(SHUFFLES, &[Scalar::F32, Scalar::F64]),
    device(SHUFFLES, &[Scalar::F32]),
    device(SHUFFLES, &[]),
    device(None, &[]),
];

const fn device(subgroup: Option<u32>, atomic_add: &'static [Scalar]) -> Gpu {
    Gpu { subgroup, needs_full_subgroups: true, atomic_add }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variants {
    All,
    /// Only for tests, so that they can run the fallbacks on a device that has no need of them.
    Fallbacks,
}

impl Variants {
    pub fn devices(self) -> &'static [Gpu] {
        if self == Self::All { &DEVICES } else { &DEVICES[DEVICES.len() - 1..] }
    }
}

#[derive(Serialize, Deserialize)]
struct Piece {
    features: Vec<Feature>,
    #[serde(with = "serde_bytes")]
    code: Vec<u8>,
    footprint: Footprint,
}

pub fn payloads(batch: &Batch, wanted: Variants) -> Fallible<Vec<Payload>> {
    let pieces = batch.pieces(|unit| compile(unit, wanted, Output::Payload))?;
    let payloads = batch.units.iter().zip(pieces).flat_map(|(unit, variants)| {
        variants.into_iter().map(|Piece { features, code, footprint }| Payload {
            target: Target::Vulkan { task: unit.position, features },
            bytes: code,
            usage: vec![footprint.usage(unit)],
        })
    });
    Ok(payloads.collect())
}

pub fn text(units: &[&Unit], wanted: Variants) -> Fallible<Vec<u8>> {
    let mut text = Vec::new();
    for unit in units {
        for Piece { features, code, .. } in compile(unit, wanted, Output::Assembly)? {
            text.extend(format!("; {}: {}\n", unit.symbol, Target::Vulkan { task: unit.position, features }).bytes());
            text.extend(code);
        }
    }
    Ok(text)
}

fn compile(unit: &Unit, wanted: Variants, output: Output) -> Fallible<Vec<Piece>> {
    let piece = |(Shader { module, features }, lowered)| Piece {
        features: Vec::from_iter(features),
        code: spirv::write(&module, output),
        footprint: Footprint::of(&lowered),
    };
    Ok(variants(unit, wanted)?.into_iter().map(piece).collect())
}

/// Each shader, and the IR that it was made from.
fn variants(unit: &Unit, wanted: Variants) -> Fallible<Vec<(Shader, Function)>> {
    let mut variants: Vec<(Shader, Function)> = Vec::new();
    for &gpu in wanted.devices() {
        // A device that can run the last variant would only get the same one again.
        if variants.last().is_none_or(|(last, _)| last.features.iter().any(|&feature| lacks(gpu, feature))) {
            let lowered = Unit::task_in(&unit.lower(Stage::Shader, |cx| cx.gpu = gpu)?).clone();
            let shader = Shader::new(&lowered, unit.threads(), Specials::Preserved);
            // There is no doing without the shuffles that the source itself asks for.
            if variants.last().is_none_or(|(last, _)| last.features != shader.features) {
                variants.push((shader, lowered));
            }
        }
    }
    let (plainest, lowered) = variants.last().expect("the first device has a variant");
    let baseline = Shader::new(lowered, unit.threads(), Specials::Ignored);
    if baseline.features != plainest.features {
        variants.push((baseline, lowered.clone()));
    }
    Ok(variants)
}

/// Whether the passes would do without `feature` on `gpu`.
fn lacks(gpu: Gpu, feature: Feature) -> bool {
    match feature {
        Feature::SubgroupShuffle => gpu.subgroup.is_none(),
        Feature::Float32AtomicAdd => !gpu.atomic_add.contains(&Scalar::F32),
        Feature::Float64AtomicAdd => !gpu.atomic_add.contains(&Scalar::F64),
        Feature::Float64 | Feature::Int64Atomics | Feature::SubgroupBallot => false,
        Feature::Float32Specials | Feature::Float64Specials => false,
    }
}
