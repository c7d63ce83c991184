//! What `--target` can name.

use std::fmt;

use itertools::Itertools;
use qdc_bundle::host::missing_features;
use qdc_bundle::{Family, Triple};
use serde::Deserialize;

use super::codegen::metal::{self, Language};
use super::codegen::vulkan::Variants;
use crate::backend::mlir::{AMD_PROCESSORS, Cpu, NVIDIA_PROCESSORS, Platform};
use crate::passes::Context;

/// What a back end generates code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Llvm(Platform),
    Vulkan(Variants),
    Metal(Language),
}

/// What one `--target` asks for.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum Choice {
    /// Its default targets.
    Family(Family),
    /// All its vector levels.
    Triple(Triple),
    One(Target),
}

/// Those of one bundle.
#[derive(Debug)]
pub struct Targets {
    pub all: Vec<Target>,
    /// If so, each must be able to express every entry.
    pub were_named: bool,
}

impl Targets {
    /// With none `named`, they are the defaults of every family.
    pub fn new(named: Option<&[Choice]>, cpu: Option<Triple>) -> Self {
        let defaults = Family::ALL.map(Choice::Family);
        let all = named.unwrap_or(&defaults).iter().flat_map(|choice| choice.targets(cpu));
        Self { all: all.sorted().dedup().collect(), were_named: named.is_some() }
    }

    /// Each size of subgroup that one of their GPUs may have.
    pub fn subgroups(&self) -> Vec<u8> {
        self.all.iter().flat_map(|target| target.subgroups()).copied().sorted().dedup().collect()
    }
}

impl Choice {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, variant) = text.split_once(':').map_or((text, None), |(name, variant)| (name, Some(variant)));
        let family = Family::ALL.into_iter().find(|family| family.name() == name);
        let family = family.ok_or_else(|| format!("the targets are {}", Family::ALL.iter().join(", ")))?;
        let Some(variant) = variant else { return Ok(Self::Family(family)) };
        let processors: Vec<_> = match (family, variant) {
            (Family::Cpu, "native") => return Target::native().map(Self::One).ok_or_else(Self::triples),
            (Family::Cpu, triple) => return Self::parse_triple(triple).map(Self::Triple),
            (Family::Cuda, _) => {
                NVIDIA_PROCESSORS.iter().map(|&each| (format!("sm_{}", each.sm), Platform::Nvidia(each))).collect()
            }
            (Family::Amdgpu, _) => AMD_PROCESSORS.iter().map(|&each| (each.name.into(), Platform::Amd(each))).collect(),
            (Family::Vulkan, "fallbacks") => return Ok(Self::One(Target::Vulkan(Variants::Fallbacks))),
            (Family::Metal, "spirv") => return Ok(Self::One(Target::Metal(Language::Spirv))),
            _ => return Err(format!("`{family}` takes nothing after it")),
        };
        match processors.iter().find(|(name, _)| name == variant) {
            Some(&(_, platform)) => Ok(Self::One(Target::Llvm(platform))),
            None => Err(format!("the processors are {}", processors.iter().map(|(name, _)| name).join(", "))),
        }
    }

    pub fn parse_triple(text: &str) -> Result<Triple, String> {
        Triple::parse(text).ok_or_else(Self::triples)
    }

    fn triples() -> String {
        format!("the triples are {}", Triple::all().join(", "))
    }

    /// From the least demanding to the most. `cpu` is what that family stands for.
    pub fn targets(self, cpu: Option<Triple>) -> Vec<Target> {
        let platforms = match self {
            Self::Triple(triple) => Cpu::all(triple).map(Platform::Cpu).collect(),
            Self::Family(Family::Cpu) => cpu.into_iter().flat_map(Cpu::all).map(Platform::Cpu).collect(),
            Self::Family(Family::Cuda) => vec![Platform::Nvidia(NVIDIA_PROCESSORS[0])],
            Self::Family(Family::Amdgpu) => {
                AMD_PROCESSORS.iter().copied().filter(|each| each.is_default).map(Platform::Amd).collect()
            }
            Self::Family(Family::Vulkan) => return vec![Target::Vulkan(Variants::All)],
            Self::Family(Family::Metal) => return vec![Target::Metal(Language::Metal)],
            Self::One(target) => return vec![target],
        };
        platforms.into_iter().map(Target::Llvm).collect()
    }
}

impl TryFrom<String> for Choice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).map_err(|known| format!("there is no target `{text}`: {known}"))
    }
}

impl Target {
    /// The best code that this machine can run, if qdc has a target for it.
    pub fn native() -> Option<Self> {
        let runnable = Cpu::all(Triple::host()?).filter(|cpu| missing_features(cpu.level).is_empty());
        runnable.last().map(|cpu| Self::Llvm(Platform::Cpu(cpu)))
    }

    pub fn family(self) -> Family {
        match self {
            Self::Llvm(Platform::Cpu(_)) => Family::Cpu,
            Self::Llvm(Platform::Nvidia(_)) => Family::Cuda,
            Self::Llvm(Platform::Amd(_)) => Family::Amdgpu,
            Self::Vulkan(_) => Family::Vulkan,
            Self::Metal(_) => Family::Metal,
        }
    }

    /// The sizes of subgroup that its devices may have, if they are GPUs.
    pub(super) fn subgroups(self) -> &'static [u8] {
        match self {
            Self::Llvm(Platform::Cpu(_)) => &[],
            Self::Llvm(gpu) if gpu.subgroup() == Some(64) => &[64],
            Self::Llvm(_) | Self::Metal(Language::Metal) => &[32],
            Self::Vulkan(_) | Self::Metal(Language::Spirv) => &[4, 8, 16, 32, 64],
        }
    }

    /// Tells the passes about it.
    pub(super) fn configure(self, cx: &mut Context) {
        match self {
            Self::Llvm(Platform::Cpu(cpu)) => (cx.level, cx.always_vectorizes) = (cpu.level, always_vectorizes()),
            Self::Llvm(gpu) => cx.gpu.subgroup = gpu.subgroup(),
            Self::Vulkan(variants) => cx.gpu = variants.devices()[0],
            Self::Metal(_) => cx.gpu = metal::DEVICE,
        }
    }
}

/// Tests set this, to check the gathers and masks of loops that would otherwise run one iteration at a time.
pub(super) fn always_vectorizes() -> bool {
    std::env::var_os("QDC_ALWAYS_VECTORIZE").is_some()
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Llvm(Platform::Cpu(Cpu { triple, level })) => write!(f, "cpu:{triple} ({level})"),
            Self::Llvm(Platform::Nvidia(processor)) => write!(f, "cuda:sm_{}", processor.sm),
            Self::Llvm(Platform::Amd(processor)) => write!(f, "amdgpu:{}", processor.name),
            Self::Vulkan(_) | Self::Metal(_) => self.family().fmt(f),
        }
    }
}
