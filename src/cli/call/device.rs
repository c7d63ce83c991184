//! The options of every command that calls an entry.

use clap::ValueEnum;
use qdc_bundle::{Family, Triple};

use super::engine::{Engine, Printer};
use crate::cli::report::{Outcome, Reporter, failure};
use crate::cli::resources::Resources;
use crate::cli::source::assignment;
use crate::driver::{Choice, Compilation, Progress, Settings, Targets};
use crate::passes::Stage;

#[derive(clap::Args)]
pub struct Device {
    /// Where to run it
    #[arg(long, value_enum, default_value = "cpu")]
    arch: Arch,
    /// Set one of the module's extents
    #[arg(long, value_name = "NAME=N", value_parser = extent)]
    extent: Vec<(String, usize)>,
    #[command(flatten)]
    resources: Resources,
    /// For testing passes: interpret the IR as it is after this stage
    #[arg(long, hide = true, value_parser = |name: &str| Stage::named(name).filter(|&stage| stage != Stage::Shader).ok_or("no such stage"))]
    stage: Option<Stage>,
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

impl Device {
    pub fn needs_source(&self) -> bool {
        self.arch == Arch::Interp
    }

    /// `settings`, for this device alone.
    pub fn aim(&self, settings: Settings) -> Settings {
        let family = if self.needs_source() { Some(Family::Cpu) } else { self.arch.family() };
        Settings { targets: family.map(|family| vec![Choice::Family(family)]), ..settings }
    }

    pub fn load(&self, bundle: &[u8], printer: Printer) -> Outcome<Engine> {
        Engine::load(bundle, self.arch.family(), &self.extent, printer)
    }

    pub fn build(&self, compilation: Compilation, printer: Printer, reporter: &mut Reporter) -> Outcome<Engine> {
        if self.needs_source() {
            if compilation.fields.iter().any(qdc_bundle::coverage::holds_counters) {
                return Err(failure("cannot-run", "--coverage needs a device, not the interpreter"));
            }
            let targets = Targets::new(Some(&[Family::Cpu, Family::Cuda].map(Choice::Family)), Triple::host()).all;
            return Engine::interpreter(compilation.ir(self.stage, &targets)?, compilation, &self.extent, printer);
        }
        self.load(&self.bundle(compilation, reporter)?, printer)
    }

    pub fn bundle(&self, compilation: Compilation, reporter: &mut Reporter) -> Outcome<Vec<u8>> {
        let targets = self.aim(Settings::default()).targets();
        let (bundle, _) = self.resources.with(reporter, |cache, reporter| {
            compilation.bundle(&targets, &reporter.sources, cache, &Progress::default())
        })?;
        Ok(bundle)
    }
}

fn extent(text: &str) -> Result<(String, usize), &'static str> {
    let (name, value) = assignment(text)?;
    Ok((name, value.trim().parse().map_err(|_| "an extent is a whole number, and cannot be negative")?))
}
