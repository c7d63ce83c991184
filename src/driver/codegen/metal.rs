//! Makes the payloads for Metal: always source, and ahead of it a metallib where Apple's compiler is installed.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{fs, io};

use itertools::Itertools;
use qdc_bundle::Target;

use super::{Batch, Footprint, Payload};
use crate::backend::metal::{Kernel, LANGUAGE_VERSION, Library};
use crate::backend::mlir::Output;
use crate::backend::spirv;
use crate::diagnostic::Diagnostic;
use crate::driver::Fallible;
use crate::driver::unit::Unit;
use crate::ir::{Function, Scalar};
use crate::passes::{Gpu, Stage};

/// What Apple's compiler says of itself, if it is installed. `xcrun` is on every Mac, but the compiler is a separate
/// download.
pub static COMPILER_VERSION: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
    compiler().arg("--version").output().ok().filter(|output| output.status.success()).map(|output| output.stdout)
});

/// Apple's own GPUs have subgroups of 32. The bound leaves room for the others that have run Metal.
pub const DEVICE: Gpu = Gpu { subgroup: Some(4), needs_full_subgroups: false, atomic_add: &[Scalar::F32] };

/// The language that the kernels are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Metal,
    /// Only for tests, which run it on Vulkan. It takes the place of the metallib.
    Spirv,
}

/// A piece is a task's IR, since naga names the types and helpers of a whole library at once.
pub fn payloads(batch: &Batch, language: Language) -> Fallible<Vec<Payload>> {
    let lowered = batch.pieces(lower)?;
    let payload = |compiled, bytes| {
        let usage = batch.units.iter().zip(&lowered).map(|(unit, task)| Footprint::of(task).usage(unit)).collect();
        Payload { target: Target::Metal { compiled }, bytes, usage }
    };
    batch.join(|| {
        let library = library(batch.units, &lowered);
        if language == Language::Spirv {
            return Ok(vec![payload(true, spirv::write(&library.into_spirv()?, Output::Payload))]);
        }
        let source = library.source()?;
        let metallib = COMPILER_VERSION.is_some().then(|| compile(&source)).transpose()?;
        Ok(metallib.map(|bytes| payload(true, bytes)).into_iter().chain([payload(false, source.into())]).collect())
    })
}

pub fn text(units: &[&Unit], language: Language) -> Fallible<Vec<u8>> {
    let lowered: Vec<_> = units.iter().map(|unit| lower(unit)).try_collect()?;
    let library = library(units, &lowered);
    Ok(match language {
        Language::Metal => library.source()?.into(),
        Language::Spirv => spirv::write(&library.into_spirv()?, Output::Assembly),
    })
}

fn lower(unit: &Unit) -> Fallible<Function> {
    Ok(Unit::task_in(&unit.lower(Stage::Shader, |cx| cx.gpu = DEVICE)?).clone())
}

fn library(units: &[&Unit], lowered: &[Function]) -> Library {
    let kernels = units.iter().zip(lowered);
    Library::new(kernels.map(|(unit, task)| Kernel { symbol: &unit.symbol, task, threads: unit.threads() }))
}

fn compiler() -> Command {
    let mut command = Command::new("xcrun");
    command.args(["-sdk", "macosx", "metal"]).stdin(Stdio::null());
    command
}

fn compile(source: &str) -> Fallible<Vec<u8>> {
    let compile = || {
        // The names are relative, so that the folder's cannot get into the result.
        let (folder, input, output) = (tempfile::tempdir()?, "kernels.metal", "kernels.metallib");
        fs::write(folder.path().join(input), source)?;
        let standard = format!("-std=metal{}.{}", LANGUAGE_VERSION.0, LANGUAGE_VERSION.1);
        let flags = [&standard, "-mmacosx-version-min=13.0", "-fno-fast-math", "-ffp-contract=off", "-w"];
        let done = compiler().args(flags).args([input, "-o", output]).current_dir(&folder).output()?;
        if !done.status.success() {
            let complaint = String::from_utf8_lossy(&done.stderr);
            return Err(io::Error::other(format!("{}\n{}", done.status, complaint.trim_end())));
        }
        fs::read(folder.path().join(output))
    };
    compile().map_err(|cause| {
        let help = "`--emit asm --target metal` prints what it was given; to build without it, name the other targets";
        Diagnostic::error("cannot-compile-metal", format!("`xcrun metal` failed: {cause}")).help(help).into()
    })
}
