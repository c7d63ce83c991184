//! Runs `qdc build`, and passes on what it reports.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::{Error, cargo, flag};

/// What `--message-format json` writes to standard output.
#[derive(Deserialize)]
struct Summary {
    inputs: Vec<PathBuf>,
}

/// What it writes to standard error.
#[derive(Deserialize)]
struct Diagnostic {
    rendered: String,
}

pub fn build(named: Option<PathBuf>, arguments: &[OsString], output: &Path) -> Result<(), Error> {
    let program = find(named)?;
    let mut command = Command::new(&program);
    command.args(["build", "--message-format=json", "-o"]).arg(output).arg(flag("jobs", cargo::jobs()?));
    command.args(cargo::target()?.1.map(|triple| flag("cpu", triple.to_string()))).args(arguments);
    let ended = command.output().map_err(|cause| Error(format!("cannot run {}: {cause}", program.display())))?;

    // A mistake in the arguments is reported as plain text.
    let for_people = |line| serde_json::from_str(line).map_or(line.into(), |Diagnostic { rendered }| rendered);
    let report = String::from_utf8_lossy(&ended.stderr).lines().map(for_people).collect::<Vec<_>>().join("\n");
    if !ended.status.success() {
        // The script may carry on, and no one knows which file will mend this. Cargo takes a missing one as changed.
        cargo::watch(&output.with_extension("missing"))?;
        return Err(Error(format!("qdc failed ({})\n\n{report}", ended.status)));
    }
    cargo::warn(&report);
    let Summary { inputs } = serde_json::from_slice(&ended.stdout)
        .map_err(|cause| Error(format!("{} does not answer as qdc does: {cause}", program.display())))?;
    inputs.iter().chain([&program]).try_for_each(|input| cargo::watch(input))
}

fn find(named: Option<PathBuf>) -> Result<PathBuf, Error> {
    cargo::watch_variable("QDC");
    let program = named.or_else(|| env::var_os("QDC").filter(|name| !name.is_empty()).map(PathBuf::from));
    let program = program.unwrap_or_else(|| "qdc".into());
    which::which(&program).map_err(|_| {
        let advice = "put it on the path, or set the variable QDC to it";
        Error(format!("cannot find the compiler `{}`: {advice}", program.display()))
    })
}
