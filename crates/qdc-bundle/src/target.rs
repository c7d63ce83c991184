//! What a payload is for, and what it needs of a device.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Cpu,
    Cuda,
    Amdgpu,
    Vulkan,
    Metal,
}

impl Family {
    pub const ALL: [Self; 5] = [Self::Cpu, Self::Cuda, Self::Amdgpu, Self::Vulkan, Self::Metal];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Amdgpu => "amdgpu",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A payload has every task that its devices launch for the entries that are not omitted from its family, except on the
/// CPU and Vulkan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// A relocatable object with no imports. Those of one triple and level have every task between them.
    Cpu { triple: String, level: VectorLevel },
    /// PTX text, for compute capability `sm` or later. Both numbers are ten times the major version plus the minor.
    Cuda { sm: u32, ptx: u32 },
    /// A code object for one processor or generic family, such as `gfx90a` or `gfx11-generic`.
    Amdgpu { processor: String, wave: u32, code_object_version: u32 },
    /// A SPIR-V module with one task, as a module's needs apply to all its code. A task may have several, best first.
    Vulkan { task: u32, features: Vec<Feature> },
    /// A metallib if `compiled`, and otherwise Metal Shading Language text.
    Metal { compiled: bool },
}

impl Target {
    pub fn family(&self) -> Family {
        match self {
            Self::Cpu { .. } => Family::Cpu,
            Self::Cuda { .. } => Family::Cuda,
            Self::Amdgpu { .. } => Family::Amdgpu,
            Self::Vulkan { .. } => Family::Vulkan,
            Self::Metal { .. } => Family::Metal,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu { triple, level } => write!(f, "cpu:{triple} ({level})"),
            Self::Cuda { sm, ptx } => write!(f, "cuda:sm_{sm} (PTX {}.{})", ptx / 10, ptx % 10),
            Self::Amdgpu { processor, wave, code_object_version } => {
                write!(f, "amdgpu:{processor} (waves of {wave}, code object v{code_object_version})")
            }
            Self::Vulkan { task, features } => {
                write!(f, "vulkan (task {task}")?;
                features.iter().try_for_each(|feature| write!(f, ", {}", feature.name()))?;
                f.write_str(")")
            }
            Self::Metal { compiled: true } => f.write_str("metal (metallib)"),
            Self::Metal { compiled: false } => f.write_str("metal (source, which the loader compiles)"),
        }
    }
}

/// What a SPIR-V module may need beyond Vulkan 1.2 with `bufferDeviceAddress` and `shaderInt64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    Float64,
    Int64Atomics,
    Float32AtomicAdd,
    Float64AtomicAdd,
    /// Shuffles in compute shaders, and a pipeline whose subgroups are all full.
    SubgroupShuffle,
    /// The module asks that `f32` keep its NaNs, infinities and signed zeros.
    Float32Specials,
    /// The same for `f64`.
    Float64Specials,
    /// Ballots in compute shaders.
    SubgroupBallot,
}

impl Feature {
    /// The name in the Vulkan specification.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Float64 => "shaderFloat64",
            Self::Int64Atomics => "shaderBufferInt64Atomics",
            Self::Float32AtomicAdd => "shaderBufferFloat32AtomicAdd",
            Self::Float64AtomicAdd => "shaderBufferFloat64AtomicAdd",
            Self::SubgroupShuffle => "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
            Self::SubgroupBallot => "VK_SUBGROUP_FEATURE_BALLOT_BIT",
            Self::Float32Specials => "shaderSignedZeroInfNanPreserveFloat32",
            Self::Float64Specials => "shaderSignedZeroInfNanPreserveFloat64",
        }
    }
}

/// The instructions that a CPU payload needs. Within an architecture, a greater level is faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VectorLevel {
    /// Baseline x86-64.
    Sse2,
    /// All of x86-64-v3.
    Avx2,
    /// All of x86-64-v4.
    Avx512,
    /// Baseline aarch64: Armv8.0-A, or on macOS the Apple M1.
    Neon,
}

impl VectorLevel {
    pub const ALL: &[Self] = &[Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Sse2 => "sse2",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|level| level.name() == name)
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
