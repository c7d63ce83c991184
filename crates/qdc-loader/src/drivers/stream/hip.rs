//! AMD's GPUs, through the HIP runtime of ROCm 6 or later.

use std::ffi::{c_int, c_uint};
use std::sync::{Arc, OnceLock};

use qdc_bundle::Target;

use super::api::{Api, Library, Vendor, functions, output, text};
use super::{Attributes, Context, Description};
use crate::Error;
use crate::drivers::Adapters;
use crate::gpu::{Adapter, BlockLimits, Class, Device, Handles};

const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &["amdhip64_7.dll", "amdhip64_6.dll"]
} else {
    &["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"]
};
const ATTRIBUTES: Attributes = Attributes { integrated: 16, processors: 63 };
const WARP_SIZE: c_uint = 87;
/// The first release that loads version 6 of the code object format, which generic targets need.
const CODE_OBJECT_6_SINCE: (u32, u32) = (6, 3);

/// `hipDeviceProp_tR0600`, whose layout the suffix fixes. No attribute gives the processor's name.
#[repr(C, align(8))]
pub(super) struct Properties {
    before: [u8; 1160],
    gcn_arch_name: [u8; 256],
    after: [u8; 56],
}

functions!(DeviceApi {
    properties(properties: &mut Properties, device: c_int) = "hipGetDevicePropertiesR0600";
    current(device: &mut c_int) = "hipGetDevice";
    make_current(device: c_int) = "hipSetDevice";
});

pub(in crate::drivers) fn find() -> Result<Adapters, Error> {
    static HANDLE: OnceLock<Option<libloading::Library>> = OnceLock::new();
    // SAFETY: the runtime is trusted as any library is.
    let open = || LIBRARY_NAMES.iter().find_map(|&name| unsafe { libloading::Library::new(name) }.ok());
    let handle = HANDLE.get_or_init(open).as_ref();
    let handle = handle.ok_or_else(|| Error::Unsupported("no HIP runtime is installed".to_owned()))?;
    let library = Library { vendor: Vendor::Hip, handle };
    let (api, device_api) = (Api::find(library)?, Arc::new(DeviceApi::find(library)?));
    // SAFETY: it may be asked at any time.
    let version = output(|version| unsafe { api.version(version) })?.cast_unsigned();
    let adapter = |description: Description| {
        let mut properties = Properties { before: [0; _], gcn_arch_name: [0; _], after: [0; _] };
        // SAFETY: the device came from this runtime.
        unsafe { device_api.properties(&mut properties, description.device)? };
        // Features follow the processor, as in `gfx90a:sramecc+:xnack-`. qdc's code objects suit any.
        let processor = text(&properties.gcn_arch_name).split(':').next().unwrap_or_default().to_owned();
        let (wave, runtime) = (description.attribute(WARP_SIZE)?, (version / 10_000_000, version / 100_000 % 100));
        Ok(Box::new(Hip { description, api: device_api.clone(), processor, wave, runtime }) as _)
    };
    Description::all(api, &ATTRIBUTES)?.into_iter().map(adapter).collect()
}

struct Hip {
    description: Description,
    api: Arc<DeviceApi>,
    processor: String,
    wave: u32,
    /// Major and minor.
    runtime: (u32, u32),
}

impl Adapter for Hip {
    fn name(&self) -> &str {
        &self.description.name
    }

    fn class(&self) -> Class {
        self.description.class
    }

    fn fit(&self, target: &Target) -> Result<u32, String> {
        let Target::Amdgpu { processor, wave, code_object_version } = target else {
            return Err("is not a code object".to_owned());
        };
        let is_exact = *processor == self.processor;
        if !is_exact && generic_family(&self.processor) != Some(processor) {
            Err(format!("is not for {}", self.processor))
        } else if *wave != self.wave {
            Err(format!("is not for waves of {}", self.wave))
        } else if *code_object_version >= 6 && self.runtime < CODE_OBJECT_6_SINCE {
            let ((major, minor), (has_major, has_minor)) = (CODE_OBJECT_6_SINCE, self.runtime);
            Err(format!("needs HIP {major}.{minor}, and the runtime has {has_major}.{has_minor}"))
        } else {
            Ok(is_exact.into())
        }
    }

    fn block_limits(&self) -> BlockLimits {
        BlockLimits::with_subgroups_of(self.wave)
    }

    fn open(&self, handles: Handles) -> Result<Arc<dyn Device>, Error> {
        self.description.open(HipContext { api: self.api.clone(), device: self.description.device }, handles.stream)
    }
}

/// The generic target that covers a processor, by the table in LLVM's guide to its AMDGPU back end.
fn generic_family(processor: &str) -> Option<&'static str> {
    let (series, stepping) = processor.split_at_checked(processor.len().checked_sub(1)?)?;
    Some(match (series, stepping) {
        ("gfx90", "0" | "2" | "4" | "6" | "9" | "c") => "gfx9-generic",
        ("gfx94", "2") | ("gfx95", "0") => "gfx9-4-generic",
        ("gfx101", _) => "gfx10-1-generic",
        ("gfx103", _) => "gfx10-3-generic",
        ("gfx110" | "gfx115", _) => "gfx11-generic",
        ("gfx120", _) => "gfx12-generic",
        _ => return None,
    })
}

struct HipContext {
    api: Arc<DeviceApi>,
    device: c_int,
}

impl Context for HipContext {
    fn enter<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        // SAFETY: it may be asked at any time.
        let previous = output(|device| unsafe { self.api.current(device) })?;
        if previous == self.device {
            return work();
        }
        // SAFETY: the device came from this runtime.
        unsafe { self.api.make_current(self.device)? };
        let outcome = work();
        // SAFETY: so did this one.
        let restored = unsafe { self.api.make_current(previous) };
        outcome.and_then(|value| restored.map(|()| value))
    }
}
