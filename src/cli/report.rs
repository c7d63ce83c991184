//! What commands print and write, and how they fail.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;

use crate::diagnostic::{Diagnostic, Sources, Style};
use crate::driver::write_atomically;

pub type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum MessageFormat {
    /// Text that quotes the source
    Human,
    /// One JSON object on each line
    Json,
}

pub struct Reporter {
    pub sources: Sources,
    format: MessageFormat,
}

impl Reporter {
    pub fn new(format: MessageFormat) -> Self {
        Self { sources: Sources::default(), format }
    }

    pub fn show(&self, diagnostic: &Diagnostic) {
        let wants_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        let text = match self.format {
            MessageFormat::Human if wants_colour => diagnostic.render(&self.sources, Style::Colour),
            MessageFormat::Human => diagnostic.render(&self.sources, Style::Plain),
            MessageFormat::Json => diagnostic.to_json(&self.sources),
        };
        // There is nowhere left to report that this failed.
        let _ = writeln!(io::stderr(), "{text}");
    }
}

pub fn failure(code: &'static str, message: impl Display) -> Box<Diagnostic> {
    Diagnostic::error(code, message.to_string()).into()
}

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|cause| failure("cannot-read", format!("cannot read {}: {cause}", path.display())))
}

pub fn write(path: &Path, bytes: &[u8]) -> Outcome {
    write_atomically(path, bytes)
        .map_err(|cause| failure("cannot-write", format!("cannot write {}: {cause}", path.display())))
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
