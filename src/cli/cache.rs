//! `qdc cache`

use indicatif::HumanBytes;

use super::report::{self, Outcome, failure};
use crate::driver::Cache;

#[derive(clap::Args)]
pub struct Args {
    /// Delete all that it holds
    #[arg(long)]
    clear: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let location = Cache::location().ok_or_else(|| failure("no-cache", "there is no cache: set QDC_CACHE_DIR"))?;
        if self.clear {
            Cache::clear(&location)
                .map_err(|cause| failure("cannot-write", format!("cannot clear {}: {cause}", location.display())))?;
        }
        let (results, bytes) = Cache::size(&location);
        report::print(format!("{}: {results} results, {}\n", location.display(), HumanBytes(bytes)))
    }
}
