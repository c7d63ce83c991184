//! The structs and numbers of `dlpack.h`, version 1.
//!
//! Invariant: what C declares as an enum is a plain integer here, so a value from a later version is not undefined.

use std::ffi::{CStr, c_void};
use std::fmt;

use qdc_loader::{Arch, Scalar};

/// Major and minor. Later minor versions only add values that no kernel takes.
pub(super) const VERSION: (u32, u32) = (1, 0);
pub(super) const READ_ONLY: u64 = 1;
pub(super) const IS_COPIED: u64 = 2;

/// `DLDevice`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Location {
    pub(crate) kind: i32,
    pub(crate) index: i32,
}

impl Location {
    const CPU: i32 = 1;
    const CUDA: i32 = 2;
    const CUDA_PINNED: i32 = 3;
    const VULKAN: i32 = 7;
    const METAL: i32 = 8;
    const ROCM: i32 = 10;
    const ROCM_PINNED: i32 = 11;
    const CUDA_MANAGED: i32 = 13;

    pub(crate) const HOST: Self = Self { kind: Self::CPU, index: 0 };

    pub(crate) fn of(arch: Arch, index: usize) -> Self {
        let kind = match arch {
            Arch::Cuda => Self::CUDA,
            Arch::Amdgpu => Self::ROCM,
            Arch::Vulkan => Self::VULKAN,
            Arch::Metal => Self::METAL,
            _ => Self::CPU,
        };
        Self { kind, index: index as i32 }
    }

    pub(crate) fn is_host(self) -> bool {
        matches!(self.kind, Self::CPU | Self::CUDA_PINNED | Self::ROCM_PINNED)
    }

    /// Whether a kernel on this GPU can use the addresses of `memory`. Managed memory belongs to no one device.
    pub(crate) fn addresses(self, memory: Self) -> bool {
        match (self.kind, memory.kind) {
            (Self::CUDA, Self::CUDA_MANAGED) => true,
            (Self::CUDA | Self::ROCM, _) => self == memory,
            _ => false,
        }
    }

    /// What `__dlpack__` calls a stream of this GPU. The legacy default stream has two handles, and only one number.
    pub(crate) fn stream_number(self, handle: usize) -> usize {
        match handle {
            0 | 1 => (self.kind == Self::CUDA).into(),
            _ => handle,
        }
    }
}

impl From<(i32, i32)> for Location {
    fn from((kind, index): (i32, i32)) -> Self {
        Self { kind, index }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Self::CPU => f.write_str("the CPU"),
            Self::CUDA => write!(f, "cuda:{}", self.index),
            Self::CUDA_MANAGED => f.write_str("cuda, in managed memory"),
            Self::ROCM => write!(f, "amdgpu:{}", self.index),
            Self::VULKAN => write!(f, "vulkan:{}", self.index),
            Self::METAL => write!(f, "metal:{}", self.index),
            kind => write!(f, "a device of DLPack type {kind}"),
        }
    }
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub(super) struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl DataType {
    const INT: u8 = 0;
    const UINT: u8 = 1;
    const FLOAT: u8 = 2;
    const BFLOAT: u8 = 4;
    const COMPLEX: u8 = 5;
    const BOOL: u8 = 6;

    pub(super) fn of(scalar: Scalar) -> Self {
        let code = match scalar {
            Scalar::U1 => Self::BOOL,
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => Self::INT,
            Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => Self::UINT,
            Scalar::F16 | Scalar::F32 | Scalar::F64 => Self::FLOAT,
        };
        Self { code, bits: 8 * scalar.bytes() as u8, lanes: 1 }
    }

    pub(super) fn scalar(self) -> Option<Scalar> {
        Scalar::ALL.iter().copied().find(|&scalar| Self::of(scalar) == self)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match (code, lanes) {
            (Self::BFLOAT, 1) => write!(f, "bfloat{bits}"),
            (Self::COMPLEX, 1) => write!(f, "complex{bits}"),
            _ => write!(f, "(code {code}, bits {bits}, lanes {lanes})"),
        }
    }
}

/// `DLTensor`.
#[repr(C)]
pub(super) struct Header {
    pub(super) data: *mut c_void,
    pub(super) location: Location,
    pub(super) rank: i32,
    pub(super) data_type: DataType,
    pub(super) shape: *const i64,
    /// In elements. Null means row-major with no gaps.
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

pub(super) type Deleter<T> = Option<unsafe extern "C" fn(*mut T)>;

/// `DLManagedTensor`, which has no way to say that it is read-only or a copy.
#[repr(C)]
pub(super) struct Legacy {
    pub(super) header: Header,
    pub(super) context: *mut c_void,
    pub(super) deleter: Deleter<Self>,
}

/// `DLManagedTensorVersioned`. Another major version may differ from `flags` on.
#[repr(C)]
pub(super) struct Versioned {
    pub(super) major: u32,
    pub(super) minor: u32,
    pub(super) context: *mut c_void,
    pub(super) deleter: Deleter<Self>,
    pub(super) flags: u64,
    pub(super) header: Header,
}

/// What a capsule holds.
pub(super) trait Managed: Sized {
    /// The capsule's name while it owns the tensor.
    const FULL: &CStr;
    const EMPTIED: &CStr;

    /// # Safety
    ///
    /// The caller must own `this`, and not use it again.
    unsafe fn delete(this: *mut Self);
}

impl Managed for Legacy {
    const FULL: &CStr = c"dltensor";
    const EMPTIED: &CStr = c"used_dltensor";

    unsafe fn delete(this: *mut Self) {
        // SAFETY: by this function's contract.
        unsafe { (*this).deleter.map_or((), |deleter| deleter(this)) }
    }
}

impl Managed for Versioned {
    const FULL: &CStr = c"dltensor_versioned";
    const EMPTIED: &CStr = c"used_dltensor_versioned";

    unsafe fn delete(this: *mut Self) {
        // SAFETY: by this function's contract. The deleter has this place in every version.
        unsafe { (*this).deleter.map_or((), |deleter| deleter(this)) }
    }
}
