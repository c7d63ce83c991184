//! Measures, trims and clears the cache.
//!
//! Invariant: only files that qdc named are touched, wherever `QDC_CACHE_DIR` points.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Cache, Key, results_in};
use crate::driver::disk::TEMPORARY;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEPT_UNUSED: Duration = DAY.saturating_mul(14);

impl Cache {
    /// How many results are kept at `location`, and their bytes.
    pub fn size(location: &Path) -> (usize, u64) {
        files(&results_in(location)).fold((0, 0), |(count, bytes), (_, file)| (count + 1, bytes + file.len()))
    }

    pub fn clear(location: &Path) -> io::Result<()> {
        files(&results_in(location)).try_for_each(|(path, _)| match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }
}

/// What cannot be evicted today may be tomorrow.
pub fn evict_daily(folder: &Path) {
    let stamp = folder.join("last-eviction");
    if fs::metadata(&stamp).is_ok_and(|stamp| age(&stamp) < DAY) || fs::write(&stamp, "").is_err() {
        return;
    }
    files(folder).filter(|(_, file)| age(file) > KEPT_UNUSED).for_each(|(path, _)| _ = fs::remove_file(path));
}

fn age(file: &Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

fn files(folder: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let is_ours = |name: &str| Key::is_spelt(name) || name.starts_with(TEMPORARY);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let ours = entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_ours));
    ours.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
}
