//! The options of every command that reads a module.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::report::{Outcome, Reporter};
use crate::driver::{Compilation, Disk, Settings};
use crate::passes::FloatMode;

#[derive(clap::Args)]
pub struct SourceOptions {
    /// Search DIR for imports, after the module's own folder
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Override a module's attribute with a Python expression
    #[arg(short = 'D', value_name = "MODULE.NAME=EXPR", value_parser = assignment)]
    defines: Vec<(String, String)>,
    /// How freely floats may be rounded [default: fast]
    #[arg(long, value_enum, value_name = "MODE")]
    fp: Option<Floats>,
    /// Have kernels check their indices, assertions and integer divisors
    #[arg(long)]
    debug: bool,
    /// Let gdb step through kernels on a CPU, which makes them slow
    #[arg(short = 'g', long)]
    debug_info: bool,
    /// Count the lines and branches that run, and append the counts to $QDC_COVERAGE or qdc.lcov
    #[arg(long)]
    coverage: bool,
    /// Give the same bits in every run, with any number of threads
    #[arg(long)]
    deterministic: bool,
    /// Give each parallel loop a task of its own
    #[arg(long)]
    no_fusion: bool,
    /// Require ENTRY's gradient, by its array parameters too; may be repeated
    #[arg(long = "grad", value_name = "ENTRY")]
    gradients: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Floats {
    /// Allow contraction, reordered sums and approximations within a few ulp
    Fast,
    /// Allow none of these
    Strict,
}

/// Splits `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it needs a name, then `=`, then a value")?;
    Ok((name.trim().into(), value.into()))
}

impl SourceOptions {
    pub fn are_defaults(&self) -> bool {
        self.include.is_empty()
            && self.defines.is_empty()
            && self.gradients.is_empty()
            && self.fp != Some(Floats::Strict)
            && !self.debug
            && !self.debug_info
            && !self.coverage
            && !self.deterministic
            && !self.no_fusion
    }

    pub fn settings(&self) -> Settings {
        Settings {
            include: self.include.clone(),
            defines: self.defines.iter().cloned().collect(),
            floats: self.fp.map(|fp| if fp == Floats::Strict { FloatMode::Strict } else { FloatMode::Fast }),
            debug: self.debug.then_some(true),
            debug_info: self.debug_info.then_some(true),
            coverage: self.coverage.then_some(true),
            deterministic: self.deterministic.then_some(true),
            fusion: self.no_fusion.then_some(false),
            gradients: self.gradients.clone(),
            ..Settings::default()
        }
    }
}

/// Runs the front end. It shows every diagnostic but the last error, which it returns.
pub fn compile(source: &Path, settings: &Settings, reporter: &mut Reporter) -> Outcome<Compilation> {
    let (compilation, diagnostics) = Compilation::start(source, settings, &Disk, &mut reporter.sources);
    let error = reporter.show_until_failure(diagnostics);
    compilation.ok_or_else(|| error.expect("the front end gives a program or an error"))
}
