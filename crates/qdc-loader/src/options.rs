//! What a program may choose when it loads a bundle.
//!
//! Invariant: a choice made in code comes first, then the environment, then the default. One that cannot be met is an
//! error, never a silent fallback.

use std::ffi::c_void;
use std::num::NonZero;
use std::panic::RefUnwindSafe;
use std::str::FromStr;
use std::sync::Arc;
use std::{env, fmt, thread};

use qdc_bundle::Family;

use crate::console::Printer;
use crate::cpu::{Lender, MAX_THREADS};
use crate::error::list;
use crate::gpu::Handles;
use crate::{Error, VectorLevel};

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// The processor that runs the program.
    Cpu,
    /// An NVIDIA GPU, through the CUDA driver.
    Cuda,
    /// An AMD GPU, through HIP.
    Amdgpu,
    /// Any device with Vulkan 1.2.
    Vulkan,
    /// An Apple GPU.
    Metal,
}

impl Arch {
    /// Of two GPUs that are otherwise equal, automatic choice takes the one whose arch is earlier here.
    pub(crate) const ALL: [Self; 5] = [Self::Cpu, Self::Cuda, Self::Amdgpu, Self::Metal, Self::Vulkan];

    pub(crate) fn family(self) -> Family {
        match self {
            Self::Cpu => Family::Cpu,
            Self::Cuda => Family::Cuda,
            Self::Amdgpu => Family::Amdgpu,
            Self::Vulkan => Family::Vulkan,
            Self::Metal => Family::Metal,
        }
    }

    /// Whether a stream or an address from elsewhere in the process means anything to the loader's device.
    pub(crate) fn shares_handles(self) -> bool {
        matches!(self, Self::Cuda | Self::Amdgpu)
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let arch = Self::ALL.into_iter().find(|arch| arch.family().name() == name);
        arch.ok_or_else(|| Error::InvalidOption(format!("there is no arch `{name}`; there are {}", list(Self::ALL))))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.family().name())
    }
}

/// By symbol. The launch ABI has their real types.
type Functions = [(&'static str, unsafe extern "C" fn())];

/// Choices for [`Module::load_with`](crate::Module::load_with) and
/// [`Module::from_bytes_with`](crate::Module::from_bytes_with).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    arch: Option<Arch>,
    device: Option<usize>,
    handles: Handles,
    cpu_level: Option<VectorLevel>,
    pub(crate) cpu_system: Option<qdc_bundle::System>,
    pub(crate) linked: Option<&'static Functions>,
    threads: Option<usize>,
    pub(crate) lender: Option<Lender>,
    graphs: Option<bool>,
    pub(crate) printer: Printer,
    pub(crate) extents: Vec<(String, usize)>,
}

impl Options {
    /// Leaves every choice to the environment and the loader.
    pub fn new() -> Self {
        Self::default()
    }

    /// The kind of device to run on. The default is `QDC_ARCH`, or else that of the best device for the bundle.
    pub fn arch(self, arch: Arch) -> Self {
        Self { arch: Some(arch), ..self }
    }

    /// Which of the arch's devices to run on, as [`devices`](crate::devices) numbers them. The default is the best.
    pub fn device(self, index: usize) -> Self {
        Self { device: Some(index), ..self }
    }

    /// A `CUstream` or `hipStream_t` to queue all work on, in place of the loader's own. Null is the default stream.
    ///
    /// # Safety
    ///
    /// The stream must belong to the device and context that are used. It must outlive every module that is loaded
    /// with these options, and their entries, fields and arrays.
    pub unsafe fn stream(self, stream: *mut c_void) -> Self {
        Self { handles: Handles { stream: Some(stream.expose_provenance()), ..self.handles }, ..self }
    }

    /// A `CUcontext` to work in, in place of the device's primary context.
    ///
    /// # Safety
    ///
    /// The context must outlive every module that is loaded with these options, and their entries, fields and arrays.
    pub unsafe fn context(self, context: *mut c_void) -> Self {
        Self { handles: Handles { context: Some(context.expose_provenance()), ..self.handles }, ..self }
    }

    /// The CPU code to run. The default is `QDC_CPU_LEVEL`, or else the best that both bundle and machine have.
    pub fn cpu_level(self, level: VectorLevel) -> Self {
        Self { cpu_level: Some(level), ..self }
    }

    /// For generated bindings: the program was linked with the bundle's CPU payloads, so none need be mapped.
    ///
    /// # Safety
    ///
    /// Each function must be the one that those payloads give that name.
    #[doc(hidden)]
    pub unsafe fn linked(self, functions: &'static Functions) -> Self {
        Self { linked: Some(functions), ..self }
    }

    /// Runs the CPU code that was built for another operating system, so that tests on Linux can execute it.
    #[cfg(all(feature = "foreign-code", target_os = "linux"))]
    pub fn cpu_system(self, system: qdc_bundle::System) -> Self {
        Self { cpu_system: Some(system), ..self }
    }

    /// How many threads share a parallel loop, the caller's included: from 1 to 4096. The default is `QDC_THREADS`, or
    /// else [`thread::available_parallelism`].
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Has the program's own threads share parallel loops, so that the loader starts none.
    ///
    /// `run(count, work)` should call `work(0)` to `work(count - 1)`, on different threads if it can, and `count` is at
    /// most [`threads`](Self::threads). No call waits for another, and the loader does what `run` leaves undone. Each
    /// thread needs stack for the kernel's local variables.
    pub fn pool(self, run: impl Fn(usize, &(dyn Fn(usize) + Sync)) + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self { lender: Some(Lender(Arc::new(run))), ..self }
    }

    /// Whether a GPU replays launches as graphs. Turn that off to capture them into a graph of your own. The default is
    /// `QDC_GRAPHS`, which is `0` or `1`, or else on.
    pub fn graphs(self, are_used: bool) -> Self {
        Self { graphs: Some(are_used), ..self }
    }

    /// Sets one of the extents that the source declares with `qdc.compose.extent`, and so the shapes of the fields that
    /// depend on it. An extent that is not set has its default.
    pub fn extent(mut self, name: impl Into<String>, value: usize) -> Self {
        self.extents.push((name.into(), value));
        self
    }

    /// Takes the text of `print` in place of standard output. It runs on the calling thread, before the call returns,
    /// and must not call the module.
    pub fn printer(self, print: impl Fn(&str) + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self { printer: Printer(Arc::new(print)), ..self }
    }

    /// `None` leaves it to the loader. An arch that is named suits the other options.
    pub(crate) fn chosen_arch(&self) -> Result<Option<Arch>, Error> {
        let parse = |name: &str| if name == "auto" { Some(None) } else { name.parse().ok().map(Some) };
        let arch = match self.arch {
            Some(arch) => Some(arch),
            None => variable("QDC_ARCH", parse, || format!("`auto` or one of {}", list(Arch::ALL)))?.flatten(),
        };
        let (option, needs) = if self.handles.context.is_some() && arch != Some(Arch::Cuda) {
            ("context", "the arch `cuda`")
        } else if self.handles.stream.is_some() && !arch.is_some_and(Arch::shares_handles) {
            ("stream", "the arch `cuda` or `amdgpu`")
        } else if self.device.is_some() && arch.is_none() {
            ("device", "a named arch")
        } else {
            return Ok(arch);
        };
        let given = arch.map_or("auto", |arch| arch.family().name());
        Err(Error::InvalidOption(format!("`{option}` needs {needs}, not `{given}`")))
    }

    pub(crate) fn chosen_device(&self) -> Option<usize> {
        self.device
    }

    pub(crate) fn handles(&self) -> Handles {
        self.handles
    }

    pub(crate) fn chosen_cpu_level(&self) -> Result<Option<VectorLevel>, Error> {
        match self.cpu_level {
            Some(level) => Ok(Some(level)),
            None => variable("QDC_CPU_LEVEL", VectorLevel::from_name, || format!("one of {}", list(VectorLevel::ALL))),
        }
    }

    pub(crate) fn uses_graphs(&self) -> Result<bool, Error> {
        self.graphs.map_or_else(|| Ok(switch("QDC_GRAPHS")?.unwrap_or(true)), Ok)
    }

    pub(crate) fn writes_perf_map(&self) -> Result<bool, Error> {
        Ok(switch("QDC_PERF_MAP")?.unwrap_or(false))
    }

    pub(crate) fn chosen_threads(&self) -> Result<usize, Error> {
        let allowed = |threads: &usize| (1..=MAX_THREADS).contains(threads);
        let expected = || format!("a number from 1 to {MAX_THREADS}");
        match self.threads {
            Some(threads) if allowed(&threads) => Ok(threads),
            Some(threads) => Err(Error::InvalidOption(format!("`threads` must be {}, not {threads}", expected()))),
            None => Ok(variable("QDC_THREADS", |text| text.parse().ok().filter(allowed), expected)?
                .unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS))),
        }
    }
}

fn switch(name: &str) -> Result<Option<bool>, Error> {
    variable(name, |text| ["0", "1"].contains(&text).then(|| text == "1"), || "0 or 1".to_owned())
}

/// Parses an environment variable. An empty one counts as unset.
fn variable<T>(
    name: &str,
    parse: impl FnOnce(&str) -> Option<T>,
    expected: impl FnOnce() -> String,
) -> Result<Option<T>, Error> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let invalid = || Error::InvalidOption(format!("{name} must be {}, not `{}`", expected(), text.display()));
    text.to_str().and_then(parse).map(Some).ok_or_else(invalid)
}
