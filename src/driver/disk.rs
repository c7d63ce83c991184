//! Reads sources and writes results.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::frontend::{Files, MAX_SOURCE_BYTES};

/// How the name of a staged file starts. Only a process that is killed leaves one behind.
pub(super) const TEMPORARY: &str = ".qdc-";

pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match fs::File::open(path).and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            read => read.map(|_| Some(bytes)),
        }
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }
}

/// A file that is written, but not yet in its place. A reader of that place sees the old file or the whole new one,
/// whatever goes wrong.
pub struct Staged<'a> {
    path: PathBuf,
    contents: Contents<'a>,
}

enum Contents<'a> {
    Beside(TempPath),
    /// A device such as `/dev/null` stays a device.
    ForDevice(&'a [u8]),
}

impl<'a> Staged<'a> {
    /// Makes any missing folder.
    pub fn new(path: &Path, bytes: &'a [u8]) -> io::Result<Self> {
        let path = destination(path)?;
        if path.is_dir() {
            return Err(ErrorKind::IsADirectory.into());
        }
        if path.exists() && !path.is_file() {
            return Ok(Self { path, contents: Contents::ForDevice(bytes) });
        }
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        // Unlike tempfile's own, a file made this way has the permissions that the user's umask gives.
        let mut file = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, |path| fs::File::create_new(path))?;
        file.as_file_mut().write_all(bytes)?;
        Ok(Self { contents: Contents::Beside(file.into_temp_path()), path })
    }

    pub fn commit(self) -> io::Result<()> {
        match self.contents {
            Contents::Beside(file) => Ok(file.persist(self.path)?),
            Contents::ForDevice(bytes) => fs::write(self.path, bytes),
        }
    }
}

/// A link stays a link, even one to a file that is not there yet.
fn destination(path: &Path) -> io::Result<PathBuf> {
    match fs::read_link(path) {
        // A loop of links is an error here, so this ends.
        Ok(target) if !path.try_exists()? => destination(&path.with_file_name(target)),
        _ => fs::canonicalize(path).or_else(|_| std::path::absolute(path)),
    }
}
