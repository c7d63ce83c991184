//! A loaded bundle.
//!
//! Invariant: loading copies all that it needs. Afterwards the file may change or go, and two modules loaded from one
//! bundle share nothing but their device.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, ops};

use memmap2::Mmap;
use qdc_bundle::{Bundle, DUAL, GRAD, Index, Solution};

use crate::choice::{CPU_NAME, Engine};
use crate::console::Console;
use crate::cpu::Cpu;
use crate::dispatch::Dispatchers;
use crate::error::list;
use crate::gradient::Kinship;
use crate::profile::Profiler;
use crate::temporaries::Temporaries;
use crate::{Arch, Array, Coverage, Element, Entry, Error, Field, Options, Profile, Stream, Value, VectorLevel};

/// What a module shares with its entries.
pub(crate) struct Instance {
    pub(crate) entries: Vec<qdc_bundle::Entry>,
    /// One for each entry.
    pub(crate) kinships: Vec<Kinship>,
    /// It is dropped ahead of the device, since it then reads its counters.
    coverage: Option<Coverage>,
    pub(crate) fields: Vec<Field>,
    pub(crate) solution: Solution,
    pub(crate) engine: Engine,
    pub(crate) temporaries: Temporaries,
    pub(crate) console: Console,
    pub(crate) dispatchers: Dispatchers,
    pub(crate) profiler: Profiler,
}

/// A bundle's code on one device, with one set of its fields. A clone refers to the same fields.
#[derive(Clone)]
pub struct Module {
    pub(crate) instance: Arc<Instance>,
}

impl Module {
    /// Loads a bundle file with the default [`Options`].
    ///
    /// # Safety
    ///
    /// A bundle holds native code, and must be trusted as a shared library is: the checks find damage, not malice.
    /// The file must not be changed in place until this returns.
    pub unsafe fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the contract is the same.
        unsafe { Self::load_with(path, &Options::new()) }
    }

    /// Loads a bundle file.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load).
    pub unsafe fn load_with(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let path = path.as_ref();
        // SAFETY: our caller keeps the file unchanged until we return, and the contents are dropped by then.
        let contents = unsafe { contents(path) }.map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
        // SAFETY: our caller trusts the bundle.
        unsafe { Self::from_bytes_with(&contents, options) }
    }

    /// Loads a bundle from memory, such as `include_bytes!` gives, with the default [`Options`].
    ///
    /// # Safety
    ///
    /// A bundle holds native code, and must be trusted as a shared library is: the checks find damage, not malice.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        // SAFETY: the contract is the same.
        unsafe { Self::from_bytes_with(bytes, &Options::new()) }
    }

    /// Loads a bundle from memory.
    ///
    /// # Safety
    ///
    /// As for [`from_bytes`](Self::from_bytes).
    pub unsafe fn from_bytes_with(bytes: &[u8], options: &Options) -> Result<Self, Error> {
        let bundle = Bundle::parse(bytes)?;
        let engine = Engine::choose(&bundle, options)?;
        let mut index = bundle.into_index();
        let solution = Solution::new(&index.formulas, &options.extents, &mut index.fields);
        let (solution, fields) = (solution.map_err(Error::InvalidOption)?, Field::allocate_all(&index, engine.gpu())?);
        let kinships = (0..index.entries.len()).map(|position| Kinship::of(&index, position)).collect();
        let coverage = Coverage::of(&index, &fields);
        let Index { entries, log, tasks, dispatchers, .. } = index;
        let console = Console::new(log, &entries, &fields, options.printer.clone());
        let temporaries = Temporaries::new(engine.gpu());
        let (dispatchers, profiler) = (Dispatchers::new(dispatchers), Profiler::new(tasks));
        let instance = Instance {
            entries,
            kinships,
            coverage,
            fields,
            solution,
            engine,
            temporaries,
            console,
            dispatchers,
            profiler,
        };
        Ok(Self { instance: Arc::new(instance) })
    }

    /// The kernel or routine of that name, or for `NAME.grad` its adjoint. In a loop, keep the result rather than search
    /// again.
    pub fn entry(&self, name: &str) -> Result<Entry, Error> {
        let find = |name| self.entries().find(|entry| entry.signature().name == name);
        if let Some(primal) = name.strip_suffix(GRAD).and_then(find) {
            return primal.grad();
        }
        find(name).ok_or_else(|| {
            let names = list(self.entries().map(|entry| entry.signature().name.clone()));
            Error::NotFound(format!("the bundle has no entry `{name}`; it has {names}"))
        })
    }

    /// Every kernel, routine and adjoint, in the bundle's order.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let public = self.instance.kinships.iter().enumerate().filter(|(_, kinship)| !kinship.is_twin);
        public.map(|(position, _)| Entry { instance: self.instance.clone(), position })
    }

    /// The exported field of that name, or for `NAME.grad` or `NAME.dual` its gradient or its tangent.
    pub fn field(&self, name: &str) -> Result<Field, Error> {
        let find = |name| self.fields().find(|field| field.name() == name);
        if let Some(primal) = name.strip_suffix(GRAD).and_then(find) {
            return primal.grad().cloned();
        }
        if let Some(primal) = name.strip_suffix(DUAL).and_then(find) {
            return primal.dual().cloned();
        }
        find(name).ok_or_else(|| {
            let names = list(self.fields().map(|field| field.name().to_owned()));
            Error::NotFound(format!("the bundle exports no field `{name}`; it exports {names}"))
        })
    }

    /// Every exported field, with its gradient and its tangent, in the bundle's order.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.instance.fields.iter().filter(|field| field.exported).cloned()
    }

    /// Zeroes the gradient of every field, exported or not.
    pub fn clear_gradients(&self) -> Result<(), Error> {
        let mut gradients = self.instance.fields.iter().filter(|field| field.is_gradient());
        gradients.try_for_each(|gradient| gradient.memory().zero(gradient.size()))
    }

    /// The value that the extent of that name was given at load.
    pub fn extent(&self, name: &str) -> Result<usize, Error> {
        self.extents().find(|&(extent, _)| extent == name).map(|(_, value)| value).ok_or_else(|| {
            let names = list(self.extents().map(|(name, _)| name));
            Error::NotFound(format!("the bundle has no extent `{name}`; it has {names}"))
        })
    }

    /// The name and the value of every extent, in the bundle's order.
    pub fn extents(&self) -> impl Iterator<Item = (&str, usize)> {
        self.instance.solution.extents().iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// A new array of zeros on the module's device, with elements of type `T`. Every module on that device and stream
    /// can use it.
    pub fn array<T: Value>(&self, shape: &[usize]) -> Result<Array, Error> {
        let axes = T::SHAPE.iter().map(|&extent| u32::try_from(extent).unwrap_or(u32::MAX));
        self.array_of(Element { scalar: T::SCALAR, shape: axes.collect() }, shape)
    }

    /// As [`array`](Self::array), for a type that is known only at run time.
    pub fn array_of(&self, element: Element, shape: &[usize]) -> Result<Array, Error> {
        Array::allocate(None, element, shape.to_vec(), self.instance.engine.gpu())
    }

    /// Waits for all that has been queued on the module's device, and reports a launch that failed. On the CPU there
    /// is nothing to wait for.
    pub fn sync(&self) -> Result<(), Error> {
        self.instance.engine.gpu().map_or(Ok(()), |gpu| gpu.device().sync())
    }

    /// Starts to time every launch, and forgets any earlier times. Until [`stop_profile`](Self::stop_profile), launches
    /// run one at a time, and on a GPU each is waited for.
    pub fn start_profile(&self) {
        self.instance.profiler.start();
    }

    /// Gives the times since [`start_profile`](Self::start_profile).
    pub fn stop_profile(&self) -> Profile {
        self.instance.profiler.stop()
    }

    /// Its counts, if the bundle was built with `--coverage`.
    pub fn coverage(&self) -> Option<Coverage> {
        self.instance.coverage.clone()
    }

    /// The winner of each contest that `qd.perf_dispatch` has held, as text for
    /// [`restore_choices`](Self::restore_choices).
    pub fn choices(&self) -> String {
        self.instance.dispatchers.save()
    }

    /// Takes winners that were saved, so that their contests need not be held again.
    pub fn restore_choices(&self, choices: &str) -> Result<(), Error> {
        self.instance.dispatchers.restore(choices)
    }

    /// The kind of device that runs the kernels.
    pub fn arch(&self) -> Arch {
        self.instance.engine.gpu().map_or(Arch::Cpu, |gpu| gpu.arch())
    }

    /// What the driver calls the device, or the CPU's architecture.
    pub fn device_name(&self) -> &str {
        self.instance.engine.gpu().map_or(CPU_NAME, |gpu| gpu.name())
    }

    /// The device's index among those of its arch. For `cuda` and `amdgpu` it is the driver's own.
    pub fn device_index(&self) -> usize {
        self.instance.engine.gpu().map_or(0, |gpu| gpu.index())
    }

    /// The stream that the kernels are queued on, if the arch is `cuda` or `amdgpu`.
    pub fn stream(&self) -> Option<Stream> {
        self.instance.engine.gpu()?.native_stream().map(Stream)
    }

    /// The vector level of the code in use, if it is CPU code.
    pub fn cpu_level(&self) -> Option<VectorLevel> {
        self.instance.engine.cpu().map(Cpu::level)
    }

    /// The most host threads that share one parallel loop, the caller's included. It is 1 on a GPU.
    pub fn threads(&self) -> usize {
        self.instance.engine.cpu().map_or(1, Cpu::threads)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut module = f.debug_struct("Module");
        module.field("arch", &self.arch()).field("device_name", &self.device_name());
        module.field("cpu_level", &self.cpu_level()).field("threads", &self.threads()).finish_non_exhaustive()
    }
}

/// Maps the file, so that payloads for other devices are never read. A pipe cannot be mapped, and is read whole.
///
/// # Safety
///
/// The file must not change while the result lives.
unsafe fn contents(path: &Path) -> io::Result<Box<dyn ops::Deref<Target = [u8]>>> {
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() {
        // SAFETY: by this function's contract.
        return Ok(Box::new(unsafe { Mmap::map(&file)? }));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Box::new(bytes))
}
