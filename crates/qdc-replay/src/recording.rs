//! The files of a recording. docs/recordings.md has their format.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use memmap2::Mmap;
use serde::Deserialize;

use crate::Error;
use crate::patch::Patch;

pub const FORMAT: u32 = 1;

/// The launches of a script, and what its host code wrote between them.
pub struct Recording {
    folder: PathBuf,
    steps: Vec<(usize, usize)>,
    pub(crate) launches: Vec<Launch>,
    pub(crate) patches: Mmap,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Deserialize)]
struct Manifest {
    steps: Vec<(usize, usize)>,
    launches: Vec<Launch>,
}

#[derive(Deserialize)]
pub(crate) struct Launch {
    pub entry: String,
    /// Whether Quadrants was kept from running it.
    #[serde(default)]
    pub skipped: bool,
    pub arguments: Vec<Argument>,
    /// What the host had changed, by field.
    pub before: IndexMap<String, Patch>,
    /// What the launch changed.
    pub after: IndexMap<String, Patch>,
    /// As `f64`.
    pub results: Patch,
}

#[derive(Deserialize)]
pub(crate) struct Argument {
    pub shape: Vec<usize>,
    pub before: Patch,
    pub after: Patch,
}

impl Recording {
    /// Opens the recording in `folder`.
    ///
    /// # Safety
    ///
    /// Its files must not be changed in place while the result lives.
    pub unsafe fn open(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        let folder = folder.into();
        let text = read(&folder.join("recording.json"), |path| std::fs::read(path))?;
        let damaged = |fault: serde_json::Error| Error::Mismatch(format!("recording.json: {fault}"));
        let Version { format } = serde_json::from_slice(&text).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::NewerFormat { found: format });
        }
        let Manifest { steps, launches } = serde_json::from_slice(&text).map_err(damaged)?;
        if !steps.iter().flat_map(|&(start, end)| [start, end]).chain([launches.len()]).is_sorted() {
            return Err(Error::Mismatch("its steps are out of order".into()));
        }
        // SAFETY: by this function's contract.
        let patches = read(&folder.join("patches.bin"), |path| unsafe { Mmap::map(&File::open(path)?) })?;
        Ok(Self { folder, steps, launches, patches })
    }

    /// The module to build.
    pub fn wrapper(&self) -> PathBuf {
        self.folder.join("recording.qd.py")
    }

    /// The folder to search for its imports.
    pub fn sources(&self) -> PathBuf {
        self.folder.join("sources")
    }

    /// The name of the entry that each launch calls.
    pub fn launches(&self) -> impl ExactSizeIterator<Item = &str> {
        self.launches.iter().map(|launch| launch.entry.as_str())
    }

    /// The launches of each call of the function that `--step` named.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.steps.iter().map(|&(start, end)| start..end)
    }
}

fn read<T>(path: &Path, read: impl FnOnce(&Path) -> std::io::Result<T>) -> Result<T, Error> {
    read(path).map_err(|cause| Error::Read { path: path.into(), cause })
}
