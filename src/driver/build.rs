//! Builds one bundle, or sees without parsing anything that it has been built before.

use std::env;
use std::path::{Path, PathBuf};

use qdc_bundle::Family;
use serde::{Deserialize, Serialize};

use super::cache::{Key, Testimony, Witness};
use super::codegen::metal;
use super::{Cache, Compilation, Phase, Progress, Settings};
use crate::diagnostic::{Diagnostic, Rendered, Sources};

#[derive(Serialize, Deserialize)]
pub struct Built {
    #[serde(with = "serde_bytes")]
    pub bundle: Vec<u8>,
    /// And notes.
    pub warnings: Vec<Rendered>,
    /// Counted once for each target.
    pub tasks: usize,
    testimony: Testimony,
}

impl Built {
    /// The module, then each file that it imports.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        self.testimony.files()
    }
}

/// If it fails, one or more of the diagnostics are errors.
pub fn build(
    source: &Path,
    settings: &Settings,
    sources: &mut Sources,
    cache: &Cache,
    progress: &Progress,
) -> Result<Built, Vec<Diagnostic>> {
    let (options, targets) = ((settings.front_end(source), settings.floats(), settings.fuses()), settings.targets());
    let has_metal = targets.all.iter().any(|target| target.family() == Family::Metal);
    let metal_compiler = has_metal.then(|| &*metal::COMPILER_VERSION);
    // The folder only keeps projects that have the same file names from evicting each other's results.
    let key = Key::of(&(format!("{:?}", (env::current_dir(), options, &targets)), metal_compiler));

    let witness = Witness::default();
    let earlier = || cache.get(key).filter(|built: &Built| witness.confirms(&built.testimony));
    if let Some(built) = progress.time(Phase::Cache, earlier) {
        return Ok(built);
    }

    let (compilation, mut diagnostics) =
        progress.time(Phase::FrontEnd, || Compilation::start(source, settings, &witness, sources));
    let Some(compilation) = compilation else { return Err(diagnostics) };
    let (bundle, warnings) = match compilation.bundle(&targets, sources, cache, progress) {
        Ok(bundled) => bundled,
        Err(error) => return Err([diagnostics, vec![*error]].concat()),
    };
    diagnostics.extend(warnings);
    let warnings = diagnostics.iter().map(|diagnostic| diagnostic.rendered(sources)).collect();
    let tasks = progress.account().expected;
    let built = Built { bundle, warnings, tasks, testimony: witness.into_testimony() };
    progress.time(Phase::Cache, || cache.put(key, &built));
    Ok(built)
}
