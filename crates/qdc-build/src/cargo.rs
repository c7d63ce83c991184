//! What a build script and cargo tell each other.
//!
//! Invariant: an instruction is one line, whatever a path or a message holds.

use std::env;
use std::path::{Path, PathBuf};

use qdc_bundle::Triple;

use crate::Error;

fn variable(name: &str) -> Result<String, Error> {
    env::var(name).map_err(|cause| Error(format!("qdc-build runs in a build script, where cargo sets {name}: {cause}")))
}

pub fn out_dir() -> Result<PathBuf, Error> {
    variable("OUT_DIR").map(PathBuf::from)
}

/// As cargo spells it, and as qdc knows it if there can be CPU code for it.
pub fn target() -> Result<(String, Option<Triple>), Error> {
    variable("TARGET").map(|name| (name.clone(), Triple::parse(&name)))
}

pub fn jobs() -> Result<String, Error> {
    variable("NUM_JOBS")
}

pub fn watch(file: &Path) -> Result<(), Error> {
    instruct("rerun-if-changed=", file)
}

pub fn watch_variable(name: &str) {
    println!("cargo::rerun-if-env-changed={name}");
}

pub fn search_for_libraries(folder: &Path) -> Result<(), Error> {
    instruct("rustc-link-search=native=", folder)
}

fn instruct(instruction: &str, path: &Path) -> Result<(), Error> {
    let text = path.to_str().filter(|text| !text.contains(['\n', '\r']));
    println!(
        "cargo::{instruction}{}",
        text.ok_or_else(|| Error(format!("cargo cannot be told of the path {path:?}")))?
    );
    Ok(())
}

pub fn warn(text: &str) {
    text.lines().for_each(|line| println!("cargo::warning={line}"));
}
