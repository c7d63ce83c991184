//! `qdc run`

mod arguments;
mod engine;
mod npy;
mod tensor;

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use qdc_bundle::{Bundle, Family, Field, ParamKind, Returns, Signature, Triple};

use self::arguments::Call;
use self::engine::Engine;
use self::tensor::Tensor;
use super::report::{self, Outcome, Reporter, failure};
use super::resources::Resources;
use super::source::{SourceOptions, assignment, compile};
use crate::driver::{Choice, Progress, Targets};
use crate::passes::Stage;

#[derive(clap::Args)]
pub struct Args {
    /// A Quadrants module, or a file made by `qdc build`
    #[arg(value_name = "SRC_OR_BUNDLE")]
    input: PathBuf,
    /// The kernel or routine to run
    entry: String,
    /// A value for each parameter, such as n=3, v=[0,1.5] or x=FILE.npy, and the initial contents of any fields
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    arguments: Vec<(String, String)>,
    /// Where to run it
    #[arg(long, value_enum, default_value = "cpu")]
    arch: Arch,
    /// Set one of the module's extents
    #[arg(long, value_name = "NAME=N", value_parser = extent)]
    extent: Vec<(String, usize)>,
    /// Save the written arrays, the fields and the results in DIR, as .npy files
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: SourceOptions,
    #[command(flatten)]
    resources: Resources,
    /// For testing passes: interpret the IR as it is after this stage
    #[arg(long, hide = true, value_parser = |name: &str| Stage::named(name).filter(|&stage| stage != Stage::Shader).ok_or("no such stage"))]
    stage: Option<Stage>,
    /// For carrying a module's state from one run to the next: treat every field as exported
    #[arg(long, hide = true)]
    private_fields: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Arch {
    /// Native code, on every core
    Cpu,
    /// An NVIDIA GPU
    Cuda,
    /// An AMD GPU
    Amdgpu,
    /// A Vulkan device
    Vulkan,
    /// An Apple GPU
    Metal,
    /// The device that $QDC_ARCH names, or else the best
    Auto,
    /// The reference interpreter, which is slow and checks every index
    Interp,
}

impl Arch {
    /// The kind of device that it names.
    fn family(self) -> Option<Family> {
        match self {
            Self::Cpu => Some(Family::Cpu),
            Self::Cuda => Some(Family::Cuda),
            Self::Amdgpu => Some(Family::Amdgpu),
            Self::Vulkan => Some(Family::Vulkan),
            Self::Metal => Some(Family::Metal),
            Self::Auto | Self::Interp => None,
        }
    }
}

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        // A pipe can be read only once, so it goes by its name.
        let is_named_bundle = self.input.extension().is_some_and(|suffix| suffix == "qdb");
        let file = if is_named_bundle || self.input.is_file() { report::read(&self.input)? } else { Vec::new() };
        let has_magic = !file.is_empty() && Bundle::parse(&file).err() != Some(qdc_bundle::Error::NotABundle);
        let engine = if is_named_bundle || has_magic {
            if self.arch == Arch::Interp || !self.options.are_defaults() {
                return Err(failure(
                    "needs-source",
                    "--arch interp, -I, -D, --fp, --debug and --grad need a module, not a bundle",
                ));
            }
            Engine::load(&file, self.arch.family(), &self.extent)?
        } else {
            let mut compilation = compile(&self.input, &self.options.settings(), reporter)?;
            compilation.fields.iter_mut().for_each(|field| field.exported |= self.private_fields);
            if self.arch == Arch::Interp {
                let targets = Targets::new(Some(&[Family::Cpu, Family::Cuda].map(Choice::Family)), Triple::host()).all;
                Engine::interpreter(compilation.ir(self.stage, &targets)?, compilation, &self.extent)?
            } else {
                let named = self.arch.family().map(|family| vec![Choice::Family(family)]);
                let targets = Targets::new(named.as_deref(), Triple::host());
                let (bundle, _) = self.resources.with(reporter, |cache, reporter| {
                    compilation.bundle(&targets, &reporter.sources, cache, &Progress::default())
                })?;
                Engine::load(&bundle, self.arch.family(), &self.extent)?
            }
        };
        let (signature, fields) = (engine.signature(&self.entry)?, engine.fields());
        let mut call = Call::bind(&signature, &fields, &self.arguments)?;
        let results = engine.call(&signature, &mut call, self.out.is_some())?;
        if let Some(folder) = &self.out {
            save(folder, &signature, &fields, &call, &results)?;
        }
        report::print(results.iter().map(|result| format!("{result}\n")).collect::<String>())
    }
}

fn extent(text: &str) -> Result<(String, usize), &'static str> {
    let (name, value) = assignment(text)?;
    Ok((name, value.trim().parse().map_err(|_| "an extent is a whole number, and cannot be negative")?))
}

fn save(folder: &Path, signature: &Signature, fields: &[Field], call: &Call, results: &[Tensor]) -> Outcome {
    let save = |name: &str, tensor: &Tensor| report::write(&folder.join(format!("{name}.npy")), &npy::encode(tensor));
    for (param, &tensor) in signature.params.iter().zip(&call.params) {
        if matches!(param.kind, ParamKind::Array { written: true, .. }) {
            save(&param.name, &call.tensors[tensor])?;
        }
    }
    for (field, contents) in fields.iter().zip(&call.fields) {
        contents.iter().try_for_each(|contents| save(&arguments::field_name(field, signature), contents))?;
    }
    match signature.returns {
        Returns::One(_) => save("return", &results[0]),
        Returns::Struct(ref names, _) => {
            names.iter().zip(results).try_for_each(|(name, result)| save(&format!("return.{name}"), result))
        }
        _ => results.iter().enumerate().try_for_each(|(position, result)| save(&format!("return.{position}"), result)),
    }
}
