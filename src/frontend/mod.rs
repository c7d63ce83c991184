//! The staged interpreter: Python in, IR out.
//!
//! One evaluator runs module code, `qd.static` and kernel bodies. Each [`Value`](value::Value) is either known now
//! or computed by IR that has been emitted. [`python`] has Python's rules, [`staged`] those of the kernel language,
//! and [`routine`] Python's where they depend on the run. `stdlib/` has whatever can be written in those languages,
//! on top of [`natives`].
//!
//! Invariant: no source makes it panic or run for ever, and what it cannot compile faithfully it refuses.

mod budget;
mod device;
mod error;
mod export;
mod gradient;
mod interpreter;
mod kernel;
mod library;
mod natives;
mod pattern;
mod probes;
mod python;
mod routine;
mod scope;
mod settings;
mod signature;
mod source;
mod staged;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};

use qdc_bundle::{Dispatcher, Formula, Log, Signature, Struct};

pub use device::{Device, Refusal};
pub use gradient::{Demand, Derived, Gradient};
pub use library::library_function;
pub use probes::Aids;
pub use source::MAX_SOURCE_BYTES;

use self::interpreter::Interpreter;
use self::settings::Checks;
use self::staged::Output;
use crate::diagnostic::{Diagnostic, Sources};
use crate::ir::{FieldId, FuncId, Module, Shadows};

/// The front end's only view of the world outside.
pub trait Files {
    /// The bytes of a file, or `None` if there is no such file. It may stop once it has more than [`MAX_SOURCE_BYTES`].
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;
    fn is_folder(&self, path: &Path) -> bool;
}

#[derive(Debug, Default)]
pub struct Options {
    /// The entry module.
    pub source: PathBuf,
    /// Folders searched for imports, after the entry module's own.
    pub include: Vec<PathBuf>,
    /// `module.name`, and the Python expression that overrides it.
    pub defines: Vec<(String, String)>,
    /// Whether kernels make every check, whatever `qd.init` says.
    pub debug: bool,
    pub aids: Aids,
    /// The entries that must have gradients. Their arrays of floats have a `grad`, unless an annotation says not.
    pub gradients: Vec<String>,
    /// The sizes of subgroup that the GPUs being built for may have.
    pub subgroups: Vec<u8>,
}

/// What a module exports.
pub struct Program {
    pub module: Module,
    pub exports: Vec<Exported>,
    pub refusals: Vec<Refusal>,
    pub shadows: Shadows,
    /// The host's view of each of `module.fields`, in the same order.
    pub fields: Vec<qdc_bundle::Field>,
    /// Those that `module` and `fields` refer to by number.
    pub formulas: Vec<Formula>,
    pub structs: Vec<Struct>,
    pub dispatchers: Vec<Dispatcher>,
    pub log: Log,
    /// False if the source says `qd.init(fast_math=False)`.
    pub fast_math: bool,
    /// Whether kernels make every check.
    pub is_debug: bool,
}

pub struct Exported {
    pub entry: Entry,
    pub gradient: Option<Gradient>,
}

/// An exported kernel or routine. Its function takes one buffer for each array parameter and one number for each scalar of the
/// others, and gives one number for each scalar of its results.
pub struct Entry {
    /// Every array is marked as not written: only an analysis of the function can tell.
    pub signature: Signature,
    /// As in [`qdc_bundle::Entry`].
    pub structs: BTreeMap<String, u32>,
    pub function: FuncId,
    /// What it is for, unless it is for every device. An export then has one for the CPU, ahead of those for GPUs.
    pub device: Option<Device>,
}

/// Gives a program unless one of the diagnostics is an error.
pub fn lower(options: &Options, files: &dyn Files, sources: &mut Sources) -> (Option<Program>, Vec<Diagnostic>) {
    let mut interpreter = Interpreter::new(files, take(sources));
    let program = interpreter.program(options).map_err(|error| interpreter.report(*error)).ok();
    *sources = interpreter.sources;
    let diagnostics = interpreter.diagnostics;
    (program.filter(|_| !diagnostics.iter().any(Diagnostic::is_error)), diagnostics)
}

impl Interpreter<'_> {
    fn program(&mut self, options: &Options) -> error::Result<Program> {
        self.start_probes(&options.aids);
        let module = self.run_entry(options)?;
        self.settle_checks(options.debug)?;
        let exports = self.lower_exports(&module, options)?;
        self.finish_probes();
        self.check_defines(&module);
        self.check_init(&module);
        self.span = None;
        let fast_math = self.read(self.settings.fast_math.clone()).and_then(|setting| self.truth(&setting))?;
        let Output { module, fields, shadows, formulas, structs, dispatchers, messages, log, device, .. } =
            take(&mut self.output);
        let log = Log { field: log.map(FieldId::as_u32), messages: messages.into_iter().collect() };
        Ok(Program {
            module,
            exports,
            refusals: device.refusals,
            shadows,
            fields,
            formulas: formulas.terms,
            structs: structs.into_iter().collect(),
            dispatchers: dispatchers.into_iter().collect(),
            log,
            fast_math,
            is_debug: self.settings.checks == Checks::All,
        })
    }
}
