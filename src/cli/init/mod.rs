//! `qdc init`

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::report::{self, Outcome, failure};
use crate::driver::Project;

const STARTER: &str = "kernels.qd.py";

#[derive(clap::Args)]
pub struct Args {
    /// Each .qd.py file in it becomes a bundle. If it has none, it gets one
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Args {
    pub fn run(self) -> Outcome {
        let manifest = self.folder.join(Project::MANIFEST);
        if manifest.symlink_metadata().is_ok() {
            return Err(failure("cannot-write", format!("{} is already there", manifest.display())));
        }
        let (mut modules, mut files) = (modules_in(&self.folder), Vec::new());
        if modules.is_empty() {
            modules.push(STARTER.into());
            files.push((self.folder.join(STARTER), include_str!("starter.qd.py").into()));
        }
        files.push((manifest, manifest_for(&modules)));
        report::write_all(&files)?;
        report::print(files.iter().map(|(path, _)| format!("wrote {}\n", path.display())).join(""))
    }
}

/// Editors and macOS leave hidden files with the same suffix.
fn modules_in(folder: &Path) -> Vec<String> {
    let names =
        fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.filter(|name| name.ends_with(".qd.py") && !name.starts_with('.')).sorted().collect()
}

fn manifest_for(modules: &[String]) -> String {
    let mut bundles = toml::Table::new();
    for module in modules {
        let mut name = qdc_bindgen::bundle_name(module.as_ref()).replace(|each| !Project::is_for_names(each), "_");
        while bundles.keys().any(|other| other.to_lowercase() == name.to_lowercase()) {
            name.push('_');
        }
        bundles.insert(name, toml::Table::from_iter([("source".into(), module.as_str().into())]).into());
    }
    format!("{}\n{}", include_str!("starter.toml"), toml::Table::from_iter([("bundles".into(), bundles.into())]))
}
