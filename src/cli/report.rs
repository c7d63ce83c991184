//! What commands print and write, and how they fail.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Rendered, Sources};
use crate::driver::Staged;

pub type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum MessageFormat {
    /// Text that quotes the source
    Human,
    /// One JSON object on each line
    Json,
}

pub struct Reporter {
    pub sources: Sources,
    pub format: MessageFormat,
    /// The variants of a bundle draw the same warnings.
    shown: HashSet<String>,
}

impl Reporter {
    pub fn new(format: MessageFormat) -> Self {
        Self { sources: Sources::default(), format, shown: HashSet::new() }
    }

    pub fn show(&mut self, diagnostic: &Diagnostic) {
        self.show_rendered(&diagnostic.rendered(&self.sources));
    }

    pub fn show_rendered(&mut self, Rendered { plain, colour, json }: &Rendered) {
        let wants_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        let text = match self.format {
            MessageFormat::Human if wants_colour => colour,
            MessageFormat::Human => plain,
            MessageFormat::Json => json,
        };
        if self.shown.insert(json.clone()) {
            // There is nowhere left to report that this failed.
            let _ = writeln!(io::stderr(), "{text}");
        }
    }

    /// Shows all the diagnostics but the last error, which the command is to fail with.
    pub fn show_until_failure(&mut self, mut diagnostics: Vec<Diagnostic>) -> Option<Box<Diagnostic>> {
        let error = diagnostics.iter().rposition(Diagnostic::is_error).map(|last| diagnostics.remove(last));
        diagnostics.iter().for_each(|diagnostic| self.show(diagnostic));
        error.map(Box::new)
    }
}

pub fn failure(code: &'static str, message: impl Display) -> Box<Diagnostic> {
    Diagnostic::error(code, message.to_string()).into()
}

/// Ends the process as clap does, for a mistake that clap cannot see.
pub fn misuse(message: impl Display) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|cause| failure("cannot-read", format!("cannot read {}: {cause}", path.display())))
}

pub fn write(path: &Path, bytes: &[u8]) -> Outcome {
    write_all(&[(path.into(), bytes)])
}

/// None takes its place until there has been room for all.
pub fn write_all(files: &[(PathBuf, impl AsRef<[u8]>)]) -> Outcome {
    let refusal = |path: &Path, cause| failure("cannot-write", format!("cannot write {}: {cause}", path.display()));
    let staged = files.iter().map(|(path, bytes)| Staged::new(path, bytes.as_ref()).map_err(|why| refusal(path, why)));
    let staged: Vec<_> = staged.try_collect()?;
    staged.into_iter().zip(files).try_for_each(|(file, (path, _))| file.commit().map_err(|why| refusal(path, why)))
}

/// A reader that stops early, as `head` does, is no failure.
pub fn print(bytes: impl AsRef<[u8]>) -> Outcome {
    match io::stdout().write_all(bytes.as_ref()).and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(failure("cannot-write", format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}
