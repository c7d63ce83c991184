//! The machines that LLVM generates code for, and what the lowering needs to know of each.

use qdc_bundle::VectorLevel;

use super::Cpu;
use super::transpose::QUAD;
use crate::ir::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Platform {
    Cpu(Cpu),
    Nvidia(NvidiaProcessor),
    Amd(AmdProcessor),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NvidiaProcessor {
    pub sm: u32,
    /// The lowest version that has both the processor and `shfl.sync`, and so suits the oldest drivers.
    pub ptx: u32,
}

/// The first is the default: it is the oldest that adds doubles atomically, and its PTX runs on all the rest.
pub const NVIDIA_PROCESSORS: &[NvidiaProcessor] = {
    const fn sm(sm: u32, ptx: u32) -> NvidiaProcessor {
        NvidiaProcessor { sm, ptx }
    }
    &[
        sm(60, 60),
        sm(61, 60),
        sm(62, 60),
        sm(70, 60),
        sm(72, 61),
        sm(75, 63),
        sm(80, 70),
        sm(86, 71),
        sm(87, 74),
        sm(89, 78),
        sm(90, 78),
        sm(100, 86),
        sm(103, 88),
        sm(110, 90),
        sm(120, 87),
        sm(121, 88),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AmdProcessor {
    pub name: &'static str,
    pub is_default: bool,
}

pub const AMD_PROCESSORS: &[AmdProcessor] = {
    const fn default(name: &'static str) -> AmdProcessor {
        AmdProcessor { name, is_default: true }
    }
    const fn other(name: &'static str) -> AmdProcessor {
        AmdProcessor { name, is_default: false }
    }
    &[
        default("gfx90a"),
        default("gfx942"),
        default("gfx10-1-generic"),
        default("gfx10-3-generic"),
        default("gfx11-generic"),
        default("gfx12-generic"),
        other("gfx9-generic"),
        other("gfx9-4-generic"),
        other("gfx900"),
        other("gfx906"),
        other("gfx908"),
        other("gfx950"),
        other("gfx1010"),
        other("gfx1012"),
        other("gfx1030"),
        other("gfx1031"),
        other("gfx1032"),
        other("gfx1034"),
        other("gfx1035"),
        other("gfx1036"),
        other("gfx1100"),
        other("gfx1101"),
        other("gfx1102"),
        other("gfx1103"),
        other("gfx1150"),
        other("gfx1151"),
        other("gfx1200"),
        other("gfx1201"),
    ]
};

impl AmdProcessor {
    /// RDNA could run waves of either size, and is faster with 32.
    pub fn wave(self) -> u32 {
        if self.name.starts_with("gfx9") { 64 } else { 32 }
    }

    /// Generic families need version 6, and so a newer runtime than single processors do.
    pub fn code_object_version(self) -> u32 {
        if self.name.ends_with("-generic") { 6 } else { 5 }
    }
}

impl Platform {
    pub(super) fn triple(self) -> &'static str {
        match self {
            Self::Cpu(cpu) => cpu.llvm_triple(),
            Self::Nvidia(_) => "nvptx64-nvidia-cuda",
            Self::Amd(_) => "amdgcn-amd-amdhsa",
        }
    }

    /// How many threads run in lockstep, on a GPU.
    pub fn subgroup(self) -> Option<u32> {
        match self {
            Self::Cpu(_) => None,
            Self::Nvidia(_) => Some(32),
            Self::Amd(processor) => Some(processor.wave()),
        }
    }

    pub fn is_gpu(self) -> bool {
        self.subgroup().is_some()
    }

    pub(super) fn array_space(self) -> u32 {
        self.is_gpu().into()
    }

    pub(super) fn stack_space(self) -> u32 {
        if matches!(self, Self::Amd(_)) { 5 } else { 0 }
    }

    /// That of the widest vector.
    pub(super) fn local_alignment(self) -> i64 {
        if self.is_gpu() { 16 } else { 64 }
    }

    /// What LLVM calls all the threads of one GPU.
    pub(super) fn device_scope(self) -> Option<&'static str> {
        match self {
            Self::Cpu(_) => None,
            Self::Nvidia(_) => Some("device"),
            Self::Amd(_) => Some("agent"),
        }
    }

    pub(super) fn level(self) -> Option<VectorLevel> {
        if let Self::Cpu(cpu) = self { Some(cpu.level) } else { None }
    }

    pub(super) fn can_mask_dense_access(self) -> bool {
        matches!(self.level(), Some(VectorLevel::Avx2 | VectorLevel::Avx512))
    }

    /// Whether one instruction, such as `ld3`, moves elements of so many components to or from a register for each.
    pub(super) fn can_interleave(self, components: usize) -> bool {
        self.level() == Some(VectorLevel::Neon) && (2..=4).contains(&components)
    }

    /// Whether an instruction gathers or scatters each of so many components faster than the lanes can move their rows.
    pub(super) fn can_gather(self, scalar: Scalar, components: usize) -> bool {
        self.level() == Some(VectorLevel::Avx512) && scalar.bits() >= 32 && components < QUAD
    }
}
