//! `qdc gradcheck`
//!
//! `subject` runs the entry from a `start`, `objective` makes one number of its outputs, `slope` measures a derivative
//! of that, `survey` chooses which, and `verdict` words the result.
//!
//! Invariant: a gradient is called wrong only where it is further from a finite difference than that difference's own
//! error can explain, and right only where that error is within the tolerance. Anything else is called inconclusive.

mod array;
mod objective;
mod outline;
mod slope;
mod start;
mod subject;
mod survey;
mod verdict;

use std::path::PathBuf;

use fastrand::Rng;
use itertools::Itertools;

use self::objective::Objective;
use self::start::Start;
use self::subject::Subject;
use self::survey::{Surveyor, Tolerance};
use super::call::Device;
use super::report::{self, Outcome, Reporter, misuse};
use super::source::{SourceOptions, assignment, compile};

const TAPED_HELP: &str = "to check the gradients that an entry's own tape leaves, add `--taped --loss NAME`";

#[derive(clap::Args)]
pub struct Args {
    /// A Quadrants module
    #[arg(value_name = "SRC")]
    source: PathBuf,
    /// The kernel or routine whose gradient to check
    entry: String,
    /// As for `qdc run`. An array that has a gradient is random unless it is given
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    arguments: Vec<(String, String)>,
    /// Differentiate only this array [default: a random weighted sum of all that the entry writes]
    #[arg(long, value_name = "NAME")]
    loss: Option<String>,
    /// Differentiate only by this array; may be repeated
    #[arg(long, value_name = "NAME")]
    wrt: Vec<String>,
    /// Check the gradients that ENTRY leaves, because it opens a tape on the loss itself
    #[arg(long, requires = "loss")]
    taped: bool,
    /// The most elements of each array to check one by one
    #[arg(long, value_name = "N", default_value = "32", value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    start: Start,
    /// Chooses the random values, weights and samples
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Leave out the checks of `--debug`, which keep a random or displaced value from indexing out of bounds
    #[arg(long, conflicts_with = "debug")]
    unchecked: bool,
    #[command(flatten)]
    options: SourceOptions,
    #[command(flatten)]
    device: Device,
}

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        let mut settings = self.device.aim(self.options.settings());
        if settings.coverage.is_some() {
            misuse("gradcheck starts each run from the same state, so --coverage would count only one");
        }
        settings.debug = Some(!self.unchecked);
        settings.gradients.extend((!self.taped).then(|| self.entry.clone()));
        let compilation =
            compile(&self.source, &settings, reporter).map_err(|error| match error.message.contains("`Tape`") {
                true if error.help.is_none() && !self.taped => error.help(TAPED_HELP).into(),
                _ => error,
            })?;
        let subject = Subject::new(compilation, &self.entry, self.taped, &self.device, reporter)?;

        let mut rng = Rng::with_seed(self.seed);
        let point = self.start.point(&subject, &self.arguments, &mut rng)?;
        let loss = self.loss.as_ref().map(|name| point.array(name)).transpose()?;
        let inputs: Vec<_> = self.wrt.iter().unique().map(|name| point.array(name)).try_collect()?;
        let inputs = if inputs.is_empty() { point.arrays.iter().collect() } else { inputs };
        let objective = Objective::new(&subject, &point, loss, &mut rng)?;

        let mut surveyor = Surveyor::new(&objective, &self.tolerance, self.samples as usize, rng)?;
        let surveys = inputs.into_iter().map(|array| surveyor.survey(array)).collect_vec();
        report::print(verdict::table(&surveys))?;
        let error = reporter.show_until_failure(verdict::diagnostics(&subject, &surveys));
        error.map_or_else(|| report::print(verdict::summary(&subject, &surveys)), Err)
    }
}
