//! What is added to the user's statements so that a run can be watched: counters, and stops for a debugger.
//!
//! Invariant: a probe changes no result, and makes no source an error.

mod counters;
mod stops;
mod tracefile;

use std::path::PathBuf;

use ruff_python_ast::Stmt;

use self::counters::Counters;
use self::stops::Stops;
use super::interpreter::Interpreter;
use crate::diagnostic::FileId;
use crate::ir::FieldId;

/// The options that help to trust a kernel. None is on by default.
#[derive(Clone, Debug, Default)]
pub struct Aids {
    pub coverage: bool,
    pub debug_info: bool,
    pub deterministic: bool,
    /// Where relative paths start. Other tools must find the source from any folder.
    pub folder: PathBuf,
}

#[derive(Default)]
pub struct Probes {
    folder: PathBuf,
    counters: Option<Counters>,
    stops: Option<Stops>,
}

impl Probes {
    pub fn counts_in(&self, field: FieldId) -> bool {
        self.counters.as_ref().is_some_and(|counters| counters.field == field)
    }
}

impl Interpreter<'_> {
    pub fn start_probes(&mut self, aids: &Aids) {
        let counters = aids.coverage.then(|| Counters::new(&mut self.output));
        self.output.probes =
            Probes { folder: aids.folder.clone(), counters, stops: aids.debug_info.then(Stops::default) };
        self.output.module.is_deterministic = aids.deterministic;
    }

    /// Comes ahead of each statement, in any dialect.
    pub fn probe(&mut self, stmt: &'static Stmt) {
        self.stop_at(stmt);
        self.count(stmt);
    }

    fn path_of(&self, file: FileId) -> String {
        let path: PathBuf = self.output.probes.folder.join(self.sources.name(file)).components().collect();
        path.display().to_string()
    }
}
