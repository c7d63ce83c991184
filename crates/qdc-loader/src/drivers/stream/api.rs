//! The functions that CUDA and HIP have in common, which differ only in name.
//!
//! Invariant: a table has all its functions, and each returns a plain integer. So neither an old driver that lacks a
//! function nor a new one with a new error code is worse than an error.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use crate::Error;
use crate::gpu::Address;

/// A stream, an event, a context, a module or a function.
pub(super) type Handle = usize;

/// The same in both APIs.
const OUT_OF_MEMORY: c_int = 2;

#[derive(Clone, Copy)]
#[allow(dead_code, reason = "either driver may be left out")]
pub(super) enum Vendor {
    Cuda,
    Hip,
}

impl Vendor {
    pub(super) fn pick<T>(self, cuda: T, hip: T) -> T {
        match self {
            Self::Cuda => cuda,
            Self::Hip => hip,
        }
    }
}

/// A vendor's library, which is never unloaded.
#[derive(Clone, Copy)]
pub(super) struct Library {
    pub(super) vendor: Vendor,
    pub(super) handle: &'static libloading::Library,
}

impl Library {
    /// # Safety
    ///
    /// `F` must be the function's type.
    pub(super) unsafe fn function<F: Copy>(self, symbol: &str) -> Result<F, Error> {
        // SAFETY: by this function's contract, and the library outlives any copy of the pointer.
        let function = unsafe { self.handle.get::<F>(symbol) };
        function.map(|it| *it).map_err(|_| Error::Unsupported(format!("the driver is too old: it has no {symbol}")))
    }

    pub(super) fn check(self, symbol: &str, status: c_int) -> Result<(), Error> {
        let describe = || format!("{symbol} failed with {} ({status})", self.error_name(status).unwrap_or("an error"));
        match status {
            0 => Ok(()),
            OUT_OF_MEMORY => Err(Error::OutOfMemory(describe())),
            _ => Err(Error::Device(describe())),
        }
    }

    fn error_name(self, status: c_int) -> Option<&'static str> {
        type GetErrorName = unsafe extern "system" fn(c_int, &mut *const c_char) -> c_int;
        let mut name = ptr::null();
        // SAFETY: both functions have this type, and give either null or a string that lives for ever.
        unsafe {
            self.function::<GetErrorName>(self.vendor.pick("cuGetErrorName", "hipDrvGetErrorName")).ok()?(
                status, &mut name,
            );
            (!name.is_null()).then(|| CStr::from_ptr(name))?.to_str().ok()
        }
    }
}

/// Declares a table of a library's functions, with a method for each that turns its status into a result. A function
/// has one symbol, or CUDA's and then HIP's.
macro_rules! functions {
    ($table:ident { $($name:ident($($param:ident: $type:ty),*) = $symbol:literal $(| $hip:literal)?;)* }) => {
        pub(super) struct $table {
            pub(super) library: Library,
            $($name: (&'static str, unsafe extern "system" fn($($type),*) -> c_int),)*
        }

        #[allow(dead_code, clippy::too_many_arguments, reason = "the vendors chose these, and may be left out")]
        impl $table {
            pub(super) fn find(library: Library) -> Result<Self, Error> {
                Ok(Self { library, $($name: {
                    let symbol = $symbol;
                    $(let symbol = library.vendor.pick(symbol, $hip);)?
                    // SAFETY: the declarations follow the vendors' headers.
                    (symbol, unsafe { library.function(symbol)? })
                },)* })
            }

            $(pub(super) unsafe fn $name(&self, $($param: $type),*) -> Result<(), Error> {
                let (symbol, function) = self.$name;
                // SAFETY: our caller meets the vendor's contract.
                self.library.check(symbol, unsafe { function($($param),*) })
            })*
        }
    };
}
pub(super) use functions;

functions!(Api {
    init(flags: c_uint) = "cuInit" | "hipInit";
    version(version: &mut c_int) = "cuDriverGetVersion" | "hipRuntimeGetVersion";
    device_count(count: &mut c_int) = "cuDeviceGetCount" | "hipGetDeviceCount";
    device_get(device: &mut c_int, index: c_int) = "cuDeviceGet" | "hipDeviceGet";
    device_name(name: *mut u8, capacity: c_int, device: c_int) = "cuDeviceGetName" | "hipDeviceGetName";
    device_attribute(value: &mut c_int, which: c_uint, device: c_int) = "cuDeviceGetAttribute" | "hipDeviceGetAttribute";
    device_sync() = "cuCtxSynchronize" | "hipDeviceSynchronize";

    stream_create(stream: &mut Handle, flags: c_uint) = "cuStreamCreate" | "hipStreamCreateWithFlags";
    stream_destroy(stream: Handle) = "cuStreamDestroy_v2" | "hipStreamDestroy";
    stream_sync(stream: Handle) = "cuStreamSynchronize" | "hipStreamSynchronize";

    event_create(event: &mut Handle, flags: c_uint) = "cuEventCreate" | "hipEventCreateWithFlags";
    event_destroy(event: Handle) = "cuEventDestroy_v2" | "hipEventDestroy";
    event_record(event: Handle, stream: Handle) = "cuEventRecord" | "hipEventRecord";
    event_query(event: Handle) = "cuEventQuery" | "hipEventQuery";

    allocate(address: &mut Address, size: usize) = "cuMemAlloc_v2" | "hipMalloc";
    free(address: Address) = "cuMemFree_v2" | "hipFree";
    upload(to: Address, from: *const u8, size: usize, stream: Handle) = "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync";
    download(to: *mut u8, from: Address, size: usize, stream: Handle) = "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync";
    copy(to: Address, from: Address, size: usize, stream: Handle) = "cuMemcpyDtoDAsync_v2" | "hipMemcpyDtoDAsync";
    set(to: Address, byte: u8, size: usize, stream: Handle) = "cuMemsetD8Async" | "hipMemsetD8Async";

    module_load(module: &mut Handle, image: *const u8) = "cuModuleLoadData" | "hipModuleLoadData";
    module_unload(module: Handle) = "cuModuleUnload" | "hipModuleUnload";
    module_function(function: &mut Handle, module: Handle, name: *const c_char)
        = "cuModuleGetFunction" | "hipModuleGetFunction";
    launch(
        function: Handle, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint, shared_bytes: c_uint,
        stream: Handle, params: *mut *mut c_void, extra: *mut *mut c_void
    ) = "cuLaunchKernel" | "hipModuleLaunchKernel";
});

/// Calls a function that gives its result through its first parameter.
pub(super) fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<(), Error>) -> Result<T, Error> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// The text before the first NUL.
pub(super) fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}
