//! The options of every command that generates code. They change how long that takes, and never the code.

use std::num::NonZero;

use super::report::{Outcome, Reporter};
use crate::driver::{Cache, start_workers};

#[derive(clap::Args)]
pub struct Resources {
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
    /// How many tasks to compile at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

impl Resources {
    pub fn with<T>(
        &self,
        reporter: &mut Reporter,
        job: impl FnOnce(&Cache, &mut Reporter) -> Outcome<T>,
    ) -> Outcome<T> {
        start_workers(self.jobs)?;
        let cache = if self.no_cache { Cache::default() } else { Cache::open() };
        let outcome = job(&cache, reporter);
        cache.close().inspect(|note| reporter.show(note));
        outcome
    }
}
