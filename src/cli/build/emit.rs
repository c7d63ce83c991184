//! One stage of a compilation, as text.

use clap::ValueEnum;
use qdc_bundle::Triple;

use crate::backend::mlir::Output;
use crate::cli::report::{Outcome, failure};
use crate::diagnostic::Sources;
use crate::driver::{Choice, Compilation, Settings, Target};
use crate::passes::Stage;

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    /// The IR as the front end makes it
    Ir,
    /// The IR in SSA form, with nothing computed twice
    Optimized,
    /// The IR with reductions found and library functions inlined
    Expanded,
    /// The IR split into tasks
    Tasks,
    /// Which loops are fused into one task, and why others are not
    Fusion,
    /// The IR on SIMD lanes
    Lanes,
    /// The IR on a GPU's threads
    Grid,
    /// The IR as SPIR-V and Metal take it
    Shader,
    /// MLIR
    Mlir,
    /// Optimised LLVM IR
    Llvm,
    /// Assembly, PTX, SPIR-V assembly or Metal source
    Asm,
}

impl Emit {
    pub fn text(self, compilation: &Compilation, settings: &Settings, sources: &Sources) -> Outcome<Vec<u8>> {
        let named = settings.targets.iter().flatten().last().copied().or(settings.cpu.map(Choice::Triple));
        let target =
            named.map_or_else(Target::native, |choice| choice.targets(settings.cpu.or_else(Triple::host)).pop());
        let target = target
            .ok_or_else(|| failure("no-target", "qdc has no target for this machine: name one with `--target`"))?;
        let ir = |stage| compilation.ir(stage, &[target]).map(|module| module.to_string().into_bytes());
        match self {
            Self::Ir => ir(None),
            Self::Optimized => ir(Some(Stage::Optimized)),
            Self::Expanded => ir(Some(Stage::Expanded)),
            Self::Tasks => ir(Some(Stage::Tasks)),
            Self::Fusion => compilation.fusion_report(sources).map(String::into_bytes),
            Self::Lanes => ir(Some(Stage::Lanes)),
            Self::Grid => ir(Some(Stage::Grid)),
            Self::Shader => ir(Some(Stage::Shader)),
            Self::Mlir => compilation.text(target, Output::Mlir),
            Self::Llvm => compilation.text(target, Output::Llvm),
            Self::Asm => compilation.text(target, Output::Assembly),
        }
    }
}
