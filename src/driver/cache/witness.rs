//! Records every answer that the disk gives the front end, which learns of the world in no other way. If the disk
//! would give them all again, the front end would make the same program again.
//!
//! Invariant: a file is read once. So its hash is of the bytes that were compiled, even if it is edited meanwhile.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::driver::Disk;
use crate::frontend::Files;

#[derive(Default, Serialize, Deserialize)]
pub struct Testimony {
    /// A file that was looked for in vain matters too: it may come to hide another.
    files: IndexMap<OsString, Found>,
    folders: IndexMap<OsString, bool>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Found {
    File(Key),
    Nothing,
    Fault(String),
}

impl Found {
    fn of(read: &io::Result<Option<Vec<u8>>>) -> Self {
        match read {
            Ok(contents) => contents.as_deref().map_or(Self::Nothing, |bytes| Self::File(Key::of_bytes(bytes))),
            Err(fault) => Self::Fault(fault.to_string()),
        }
    }
}

impl Testimony {
    /// The files that were read, in order.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().filter(|(_, found)| matches!(found, Found::File(_))).map(|(path, _)| path.into())
    }
}

#[derive(Default)]
pub struct Witness {
    contents: RefCell<FxHashMap<PathBuf, Option<Vec<u8>>>>,
    testimony: RefCell<Testimony>,
}

impl Witness {
    pub fn confirms(&self, Testimony { files, folders }: &Testimony) -> bool {
        files.iter().all(|(path, found)| Found::of(&self.read_once(path.as_ref())) == *found)
            && folders.iter().all(|(path, &is_folder)| Disk.is_folder(path.as_ref()) == is_folder)
    }

    pub fn into_testimony(self) -> Testimony {
        self.testimony.into_inner()
    }

    fn read_once(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let mut contents = self.contents.borrow_mut();
        if !contents.contains_key(path) {
            contents.insert(path.into(), Disk.read(path)?);
        }
        Ok(contents[path].clone())
    }
}

impl Files for Witness {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let read = self.read_once(path);
        self.testimony.borrow_mut().files.entry(path.into()).or_insert_with(|| Found::of(&read));
        read
    }

    fn is_folder(&self, path: &Path) -> bool {
        *self.testimony.borrow_mut().folders.entry(path.into()).or_insert_with(|| Disk.is_folder(path))
    }
}
