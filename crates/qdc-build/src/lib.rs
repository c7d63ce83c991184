//! Builds Quadrants kernels from `build.rs`, and generates a typed module that embeds them.
//!
//! ```no_run
//! // build.rs
//! qdc_build::compile("src/saxpy.qd.py");
//! ```
//!
//! The crate then has `mod saxpy { qdc_loader::include_bundle!("saxpy"); }`, and calls `saxpy::load()`. [`Build`] has
//! the choices.
//!
//! Invariant: this crate runs the compiler and does not link it, so it needs no LLVM.

#![warn(missing_docs)]

mod archive;
mod cargo;
mod compiler;
mod embed;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fmt, fs, process};

/// Builds a module with the default choices, as [`Build::run`] does.
pub fn compile(source: impl AsRef<Path>) {
    Build::module(source).run();
}

/// One bundle, and how to make it. Relative paths start at the crate's folder.
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `run` is called"]
pub struct Build {
    name: String,
    /// The module, the manifest or the bundle.
    file: PathBuf,
    origin: Origin,
    flags: Vec<OsString>,
    compiler: Option<PathBuf>,
    is_static: bool,
}

#[derive(Clone, Debug)]
enum Origin {
    /// The arguments that tell `qdc build` what to build.
    Compiled(Vec<OsString>),
    Prebuilt,
}

/// Why a bundle could not be built. It displays as text for people, with the source lines of any compile errors.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A `main` that returns the error prints this, so it too is for people.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Build {
    /// Compiles a Quadrants module. `src/heat.qd.py` gives the name `heat`.
    pub fn module(source: impl AsRef<Path>) -> Self {
        let source = source.as_ref();
        Self::new(qdc_bindgen::bundle_name(source), source, Origin::Compiled(vec!["--".into(), source.into()]))
    }

    /// Compiles one bundle, or one variant such as `heat-periodic`, of the project whose `qdc.toml` is `manifest`.
    pub fn project(manifest: impl AsRef<Path>, bundle: &str) -> Self {
        let manifest = manifest.as_ref();
        Self::new(bundle.into(), manifest, Origin::Compiled(vec![flag("manifest", manifest), flag("bundle", bundle)]))
    }

    /// Takes a file that `qdc build` made, and so needs no compiler. `heat.qdb` gives the name `heat`.
    pub fn prebuilt(bundle: impl AsRef<Path>) -> Self {
        let bundle = bundle.as_ref();
        Self::new(qdc_bindgen::bundle_name(bundle), bundle, Origin::Prebuilt)
    }

    fn new(name: String, file: &Path, origin: Origin) -> Self {
        Self { name, file: file.into(), origin, flags: Vec::new(), compiler: None, is_static: false }
    }

    /// What to give `include_bundle!`.
    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Adds a target, such as `cpu` or `cuda:sm_90`. The default is all five. `cpu` is cargo's own target.
    pub fn target(self, target: &str) -> Self {
        self.with(flag("target", target))
    }

    /// Adds a folder to search for imports.
    pub fn include(self, folder: impl AsRef<Path>) -> Self {
        self.with("-I").with(Path::new(".").join(folder))
    }

    /// Binds `module.name` to a Python expression, whatever the module assigns to it.
    pub fn define(self, name: &str, expression: impl fmt::Display) -> Self {
        self.with(format!("-D{name}={expression}"))
    }

    /// Requires an adjoint for the entry of that name, and gives each of its arrays of floats a gradient.
    pub fn gradient(self, entry: &str) -> Self {
        self.with(flag("grad", entry))
    }

    /// Has kernels check their indices, assertions and integer divisors.
    pub fn debug(self) -> Self {
        self.with("--debug")
    }

    /// Lets gdb step through kernels on a CPU.
    pub fn debug_info(self) -> Self {
        self.with("--debug-info")
    }

    /// Has kernels count their lines and branches.
    pub fn coverage(self) -> Self {
        self.with("--coverage")
    }

    /// Has kernels give the same bits in every run, with any number of threads.
    pub fn deterministic(self) -> Self {
        self.with("--deterministic")
    }

    /// Allows no contraction, reordered sums or approximations of floats.
    pub fn strict_fp(self) -> Self {
        self.with("--fp=strict")
    }

    /// Gives the CPU code to the linker, so that the program maps no code of its own when it runs.
    pub fn link_statically(self) -> Self {
        Self { is_static: true, ..self }
    }

    /// The compiler to run. The default is the variable `QDC`, or else `qdc` on the path.
    pub fn compiler(self, program: impl Into<PathBuf>) -> Self {
        Self { compiler: Some(program.into()), ..self }
    }

    fn with(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Builds the bundle and its bindings. If it cannot, it prints why and ends the build script.
    pub fn run(self) {
        if let Err(error) = self.try_run() {
            eprintln!("{error}");
            process::exit(1);
        }
    }

    /// Builds the bundle and its bindings.
    pub fn try_run(self) -> Result<(), Error> {
        let outputs = embed::Outputs::new(&self.name)?;
        // First, so that a script which carries on without a compiler still follows the source.
        cargo::watch(&self.file)?;
        let file = match self.origin {
            Origin::Compiled(subject) => {
                compiler::build(self.compiler, &[self.flags, subject].concat(), &outputs.bundle())?;
                outputs.bundle()
            }
            Origin::Prebuilt if self.flags.is_empty() => self.file,
            Origin::Prebuilt => {
                let file = self.file.display();
                return Err(Error(format!("{file} is already built, and takes no choices for the compiler")));
            }
        };
        let bundle = fs::read(&file).map_err(|cause| Error(format!("cannot read {}: {cause}", file.display())))?;
        outputs.write(&bundle, self.is_static).map_err(|Error(why)| Error(format!("{}: {why}", file.display())))
    }
}

/// One argument, so that a value may start with a hyphen.
fn flag(name: &str, value: impl Into<OsString>) -> OsString {
    [format!("--{name}=").into(), value.into()].into_iter().collect()
}
