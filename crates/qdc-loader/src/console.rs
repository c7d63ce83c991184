//! Where what a module prints goes, and how its failures become errors.
//!
//! Invariant: calls whose tasks write to the log take turns, and each leaves it empty.

use std::fmt;
use std::io::{self, Write};
use std::panic::RefUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard};

use qdc_bundle::abi::Slot;
use qdc_bundle::{Entry, Failure, Log, Step};

use crate::gpu::lock;
use crate::value::overwrite;
use crate::{Error, Field};

#[derive(Clone)]
pub(crate) struct Printer(pub(crate) Arc<dyn Fn(&str) + Send + Sync + RefUnwindSafe>);

impl Default for Printer {
    fn default() -> Self {
        // A kernel should not fail because nobody is reading.
        Self(Arc::new(|text| _ = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())))
    }
}

impl fmt::Debug for Printer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Printer")
    }
}

pub(crate) struct Console {
    log: Log,
    records: Option<Field>,
    printer: Printer,
    /// For each entry, whether its tasks write to the log.
    writers: Vec<bool>,
    turn: Mutex<()>,
}

impl Console {
    pub(crate) fn new(log: Log, entries: &[Entry], fields: &[Field], printer: Printer) -> Self {
        let records = log.field.map(|field| fields[field as usize].clone());
        let writers = entries.iter().map(|entry| entry.plan.steps.contains(&Step::Drain)).collect();
        Self { log, records, printer, writers, turn: Mutex::new(()) }
    }

    /// Waits for the log, if the entry at `position` needs it. `before_blocking` runs first.
    #[inline]
    pub(crate) fn take_turn(&self, position: usize, before_blocking: &mut dyn FnMut()) -> Option<MutexGuard<'_, ()>> {
        self.writers[position].then(|| {
            before_blocking();
            lock(&self.turn)
        })
    }

    pub(crate) fn is_log(&self, field: u32) -> bool {
        self.log.field == Some(field)
    }

    pub(crate) fn say(&self, message: u32, numbers: &[Slot]) -> Result<(), Error> {
        self.log.messages[message as usize].say(numbers, &mut &*self.printer.0).map_err(error)
    }

    pub(crate) fn drain(&self) -> Result<(), Error> {
        let memory = self.records.as_ref().expect("a plan drains only a log that has a field").memory();
        let mut header = [0u32; Log::FAILURE as usize];
        overwrite(&mut header, |bytes| memory.read(0, bytes))?;
        let mut words = vec![0u32; Log::extent(&header)];
        if words.is_empty() {
            return Ok(());
        }
        overwrite(&mut words, |bytes| memory.read(0, bytes))?;
        memory.zero(size_of_val(&header))?;
        self.log.replay(&words, &mut &*self.printer.0).map_err(error)
    }
}

fn error(Failure { message, trace }: Failure) -> Error {
    Error::Failed { message, trace }
}
