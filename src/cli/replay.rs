//! `qdc replay`
//!
//! A recording is played twice. With each launch given the recorded arrays, a difference is that launch's own. With
//! each given what the last one left, differences add up, as they will in the user's program.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use qdc_replay::{Difference, Inputs, Recording, compare};
use wildmatch::WildMatch;

use super::call::Device;
use super::report::{self, Outcome, Reporter, failure};
use super::source::{SourceOptions, compile};
use crate::diagnostic::Diagnostic;

/// How many more arrays a failure lists.
const LISTED: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// A folder made by `python -m qdc.record`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How far a launch may be from the recording, as a share of each array's largest number
    #[arg(long, value_name = "SHARE", default_value = "1e-4", value_parser = share)]
    tolerance: f64,
    /// The same, when each launch goes on from the last one's results
    #[arg(long, value_name = "SHARE", default_value = "1e-2", value_parser = share)]
    drift: f64,
    /// Compare only the arrays whose names match, as in '*_pos'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Leave out the arrays whose names match; may be repeated
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    #[command(flatten)]
    options: SourceOptions,
    #[command(flatten)]
    device: Device,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|&share| share >= 0.0).ok_or("it is a number such as 1e-5, and cannot be negative")
}

fn refusal(error: qdc_replay::Error) -> Box<Diagnostic> {
    failure("bad-recording", error)
}

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        if self.device.needs_source() {
            return Err(failure("cannot-run", "a recording is replayed on a device, not on the interpreter"));
        }
        // SAFETY: the user does not change a recording while it is replayed.
        let recording = unsafe { Recording::open(&self.folder) }.map_err(refusal)?;
        let mut settings = self.device.aim(self.options.settings());
        settings.include.push(recording.sources());
        let bundle = self.device.bundle(compile(&recording.wrapper(), &settings, reporter)?, reporter)?;

        let (only, ignored) = (patterns(&self.only), patterns(&self.ignore));
        let matches = |patterns: &[WildMatch], name: &str| patterns.iter().any(|it| it.matches(name));
        for (inputs, limit) in [(Inputs::Recorded, self.tolerance), (Inputs::Computed, self.drift)] {
            let engine = self.device.load(&bundle, |_| ())?;
            let module = engine.module().expect("a bundle runs on a device");
            let is_idle = |pattern: &&WildMatch| !module.fields().any(|field| pattern.matches(field.name()));
            if let Some(idle) = only.iter().find(is_idle) {
                return Err(failure("unknown-array", format!("`--only {idle}` matches no array of the recording")));
            }
            let mut verdict = Verdict { inputs, limit, first: None, worst: BTreeMap::new() };
            let mut note = |it: Difference| {
                if (only.is_empty() || matches(&only, &it.array)) && !matches(&ignored, &it.array) {
                    verdict.note(it);
                }
            };
            // SAFETY: the user answers for the kernels' indices, as in any program that calls them.
            unsafe { compare(&recording, module, inputs, &mut note) }.map_err(refusal)?;
            report::print(verdict.summary(&recording)?)?;
        }
        Ok(())
    }
}

fn patterns(texts: &[String]) -> Vec<WildMatch> {
    texts.iter().map(|text| WildMatch::new(text)).collect()
}

struct Verdict {
    inputs: Inputs,
    limit: f64,
    /// The first that is past the limit.
    first: Option<Difference>,
    /// By array.
    worst: BTreeMap<String, Difference>,
}

impl Verdict {
    fn note(&mut self, difference: Difference) {
        if difference.size > self.limit {
            self.first.get_or_insert_with(|| difference.clone());
        }
        if difference.size > self.worst.get(&difference.array).map_or(0.0, |worst| worst.size) {
            self.worst.insert(difference.array.clone(), difference);
        }
    }

    fn summary(self, recording: &Recording) -> Outcome<String> {
        let (start, flag) = match self.inputs {
            Inputs::Recorded => ("from recorded inputs", "--tolerance"),
            Inputs::Computed => ("running freely", "--drift"),
        };
        let mut worst = self.worst.values().sorted_by(|a, b| b.size.total_cmp(&a.size));
        let Some(first) = &self.first else {
            let closeness =
                worst.next().map_or("exactly".into(), |it| format!("within {:.1e}, in `{}`", it.size, it.array));
            return Ok(format!("{start}, {} launches match {closeness}\n", recording.launches().len()));
        };
        let entry = recording.launches().nth(first.launch).expect("it was played");
        let step = recording.steps().position(|step| step.contains(&first.launch));
        let step = step.map(|step| format!(", in step {step}")).unwrap_or_default();
        let message = format!("{start}, launch {} (`{entry}`{step}) leaves {}", first.launch, describe(first));
        let others = worst.filter(|it| it.size > self.limit && it.array != first.array).collect_vec();
        let listed = others.iter().take(LISTED).map(|it| format!("\nafter launch {}, {}", it.launch, describe(it)));
        let help = format!("{flag} is {:e}, and {} more arrays pass it{}", self.limit, others.len(), listed.format(""));
        Err(Diagnostic::error("replay-differs", message).help(help).into())
    }
}

fn describe(Difference { array, index, found, recorded, size, .. }: &Difference) -> String {
    let share = if size.is_finite() { format!(" (off by {size:.1e})") } else { String::new() };
    format!("`{array}`{index:?} = {found:?}, but {recorded:?} was recorded{share}")
}
