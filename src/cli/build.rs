//! `qdc build`

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::bindings::Bindings;
use super::report::{self, Outcome, Reporter, failure};
use super::source::SourceOptions;
use crate::backend::mlir::Output;
use crate::driver::Target;
use crate::passes::Stage;

#[derive(clap::Args)]
pub struct Args {
    /// A Quadrants module
    #[arg(value_name = "SRC")]
    source: PathBuf,
    /// Where to write [default: NAME.qdb in this folder, or standard output with --emit]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// cpu[:native|:TRIPLE], cuda[:sm_NN], amdgpu[:gfxNNN], vulkan or metal; may be repeated [default: all five]
    #[arg(long = "target", value_name = "TARGET", value_parser = Target::parse)]
    targets: Vec<std::vec::Vec<Target>>,
    #[command(flatten)]
    options: SourceOptions,
    /// Also write the typed interface: NAME.h for C and C++, or NAME.pyi for Python; may be repeated
    #[arg(long, value_name = "FILE", value_parser = Bindings::parse, conflicts_with = "emit")]
    bindings: Vec<Bindings>,
    /// Compile afresh. There is no cache yet, so every build does
    #[arg(long)]
    no_cache: bool,
    /// Write one stage of the compilation as text, for the last target or else this CPU, in place of a bundle
    #[arg(long, value_enum, value_name = "KIND")]
    emit: Option<Emit>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// The IR as the front end makes it
    Ir,
    /// The IR in SSA form, with nothing computed twice
    Optimized,
    /// The IR with reductions found and library functions inlined
    Expanded,
    /// The IR split into tasks
    Tasks,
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

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        let output = self.output.or_else(|| self.emit.is_none().then(|| default_output(&self.source)));
        let compilation = self.options.compile(&self.source, reporter)?;
        let targets = self.targets.concat();
        let last = targets.last().copied().or_else(Target::native);
        let last =
            last.ok_or_else(|| failure("no-target", "qdc has no target for this machine: name one with `--target`"))?;
        let ir = |stage| compilation.ir(stage, &[last]).map(|module| module.to_string().into_bytes());
        let bytes = match self.emit {
            None => compilation.bundle(&targets, &reporter.sources).map(|(bundle, warnings)| {
                warnings.iter().for_each(|warning| reporter.show(warning));
                bundle
            }),
            Some(Emit::Ir) => ir(None),
            Some(Emit::Optimized) => ir(Some(Stage::Optimized)),
            Some(Emit::Expanded) => ir(Some(Stage::Expanded)),
            Some(Emit::Tasks) => ir(Some(Stage::Tasks)),
            Some(Emit::Lanes) => ir(Some(Stage::Lanes)),
            Some(Emit::Grid) => ir(Some(Stage::Grid)),
            Some(Emit::Shader) => ir(Some(Stage::Shader)),
            Some(Emit::Mlir) => compilation.text(last, Output::Mlir),
            Some(Emit::Llvm) => compilation.text(last, Output::Llvm),
            Some(Emit::Asm) => compilation.text(last, Output::Assembly),
        }?;
        let Some(output) = output else { return report::print(bytes) };
        let existing = fs::canonicalize(&output).ok();
        if existing.is_some() && reporter.sources.names().any(|source| fs::canonicalize(source).ok() == existing) {
            return Err(failure("cannot-write", format!("{} is a source file, and would be lost", output.display())));
        }
        let bindings = self.bindings.iter().map(|file| file.generate(&bytes)).collect::<Outcome<Vec<_>>>()?;
        bindings.into_iter().chain([(output, bytes)]).try_for_each(|(path, bytes)| report::write(&path, &bytes))
    }
}

/// `sim/heat.qd.py` gives `heat.qdb`.
fn default_output(source: &Path) -> PathBuf {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".qd.py").or(name.strip_suffix(".py")).unwrap_or(&name);
    format!("{stem}.qdb").into()
}
