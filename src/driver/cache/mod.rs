//! Results of earlier builds, each in a file that is named by a hash of all that it was made from.
//!
//! Invariant: the cache changes only how long a build takes. A file is whole once it has its name, so any number of
//! processes share the folder with no lock; one that is damaged or cannot be read counts as missing.

mod key;
mod upkeep;
mod witness;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;
use std::{env, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::key::Key;
pub use self::witness::{Testimony, Witness};
use super::Staged;
use super::target::always_vectorizes;
use crate::diagnostic::Diagnostic;

/// The default keeps nothing.
#[derive(Default)]
pub struct Cache {
    store: Option<Store>,
    /// The first failure to write, after which nothing more is tried.
    trouble: OnceLock<io::Error>,
}

struct Store {
    folder: PathBuf,
    /// No two builds of qdc share a result.
    compiler: Key,
}

impl Cache {
    /// Where the user keeps it, unless the user has no home.
    pub fn location() -> Option<PathBuf> {
        let named = env::var_os("QDC_CACHE_DIR").filter(|folder| !folder.is_empty());
        named.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("qdc")))
    }

    pub fn open() -> Self {
        let store = Self::location().zip(buildid::build_id()).map(|(folder, build)| Store {
            folder: results_in(&folder),
            // LLVM may be a shared library.
            compiler: Key::of(&(build, inkwell::support::get_llvm_version(), always_vectorizes())),
        });
        Self { store, trouble: OnceLock::new() }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let (key, path) = self.store.as_ref()?.place(key);
        let file = fs::read(&path).ok()?;
        let (checksum, body) = file.split_first_chunk()?;
        (key.checksum(body) == *checksum).then_some(())?;
        // What is still in use is not evicted. If this fails, it is only compiled again one day.
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        bincode::serde::decode_from_slice(body, bincode::config::standard()).ok().map(|(value, _)| value)
    }

    pub(super) fn put(&self, key: Key, value: &impl Serialize) {
        let Some(store) = self.store.as_ref().filter(|_| self.trouble.get().is_none()) else { return };
        let (key, path) = store.place(key);
        let body = bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("plain data encodes");
        if let Err(cause) = Staged::new(&path, &[&key.checksum(&body), &*body].concat()).and_then(Staged::commit) {
            let _ = self.trouble.set(cause);
        }
    }

    /// Evicts what has not been used for long. The note says why results were not kept, if they were not.
    pub fn close(self) -> Option<Diagnostic> {
        let folder = self.store?.folder;
        upkeep::evict_daily(&folder);
        let message = format!("cannot write to the cache in {}: {}", folder.display(), self.trouble.into_inner()?);
        let help = "the build is not harmed; to keep its results for the next, set QDC_CACHE_DIR to another folder";
        Some(Diagnostic::note("no-cache", message).help(help))
    }
}

impl Store {
    fn place(&self, key: Key) -> (Key, PathBuf) {
        let key = Key::of(&(self.compiler, key));
        (key, self.folder.join(key.to_string()))
    }
}

fn results_in(location: &Path) -> PathBuf {
    location.join("results")
}
