//! Saves the counts of a bundle that was built with `--coverage`.
//!
//! Invariant: each count is saved once, in whole records that are appended in one write. LCOV's tools add up the records
//! of a file, so any number of modules and processes can share one.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fmt};

use qdc_bundle::{Index, coverage};

use crate::gpu::lock;
use crate::value::overwrite;
use crate::{Error, Field};

const DEFAULT_FILE: &str = "qdc.lcov";

/// The line and branch counts of a [`Module`](crate::Module). They are saved when it, its entries and every clone of
/// this have been dropped.
#[derive(Clone)]
pub struct Coverage(Arc<Counters>);

struct Counters {
    field: Field,
    form: String,
    file: PathBuf,
    /// As they were at the latest save.
    saved: Mutex<Option<Vec<u64>>>,
}

impl Coverage {
    pub(crate) fn of(index: &Index, fields: &[Field]) -> Option<Self> {
        let (field, form) = coverage::find(index)?;
        let file = env::var_os("QDC_COVERAGE").filter(|file| !file.is_empty()).unwrap_or(DEFAULT_FILE.into());
        // The program may change its folder.
        let file = path::absolute(&file).unwrap_or(file.into());
        Some(Self(Arc::new(Counters {
            field: fields[field].clone(),
            form: form.into(),
            file,
            saved: Mutex::new(None),
        })))
    }

    /// Appends what has been counted since the last time to the LCOV file `QDC_COVERAGE`, or else `qdc.lcov`, and gives
    /// that text.
    pub fn save(&self) -> Result<String, Error> {
        self.0.save()
    }
}

impl Counters {
    fn save(&self) -> Result<String, Error> {
        let (mut saved, mut counts) = (lock(&self.saved), vec![0u64; self.field.size() / size_of::<u64>()]);
        overwrite(&mut counts, |bytes| self.field.memory().read(0, bytes))?;
        let text = match &*saved {
            None => coverage::fill(&self.form, &counts, true),
            Some(earlier) if *earlier == counts => return Ok(String::new()),
            Some(earlier) => {
                let news: Vec<_> = counts.iter().zip(earlier).map(|(now, then)| now.wrapping_sub(*then)).collect();
                coverage::fill(&self.form, &news, false)
            }
        };
        let file = OpenOptions::new().append(true).create(true).open(&self.file);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|cause| {
            Error::InvalidOption(format!("cannot save coverage in {}: {cause}", self.file.display()))
        })?;
        *saved = Some(counts);
        Ok(text)
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        if let Err(error) = self.save() {
            // There is no caller to tell.
            let _ = writeln!(io::stderr(), "qdc: {error}");
        }
    }
}

impl fmt::Debug for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coverage").field("file", &self.0.file).finish_non_exhaustive()
    }
}
