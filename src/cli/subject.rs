//! What `qdc build` and `qdc check` work on: one module, or the bundles of a project.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::report::{Outcome, Reporter, failure, misuse};
use crate::diagnostic::Diagnostic;
use crate::driver::{Project, Recipe, Settings};

#[derive(clap::Args)]
pub struct Subject {
    /// A Quadrants module [default: the bundles of the project]
    #[arg(value_name = "SRC", conflicts_with_all = ["manifest", "bundles"])]
    source: Option<PathBuf>,
    /// The project [default: the nearest qdc.toml in this folder or above]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Only this bundle or variant of the project; may be repeated
    #[arg(long = "bundle", value_name = "NAME")]
    bundles: Vec<String>,
}

pub struct Work {
    /// A module by itself has none.
    pub manifest: Option<PathBuf>,
    pub project: Project,
}

impl Subject {
    /// The command line's `settings` come before the project's.
    pub fn work(self, settings: &Settings, reporter: &mut Reporter) -> Outcome<Work> {
        if let Some(source) = self.source {
            let name = qdc_bindgen::bundle_name(&source);
            let recipes = vec![Recipe { bundle: name.clone(), name, source, settings: settings.clone() }];
            return Ok(Work { manifest: None, project: Project { out_dir: PathBuf::new(), recipes } });
        }
        let Some(manifest) = self.manifest.or_else(Project::find) else {
            misuse("there is no qdc.toml in this folder or above: name a module, or start a project with `qdc init`")
        };
        let mut project = Project::read(&manifest, &mut reporter.sources)?;
        select(&mut project.recipes, &self.bundles, &manifest)?;
        project.recipes.iter_mut().for_each(|recipe| recipe.settings = settings.clone().within(&recipe.settings));
        Ok(Work { manifest: Some(manifest), project })
    }
}

impl Work {
    /// Does `job` for each recipe, until one fails.
    pub fn each<T>(
        &self,
        reporter: &mut Reporter,
        mut job: impl FnMut(&Recipe, &mut Reporter) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        let each = self.project.recipes.iter().map(|recipe| match (job(recipe, reporter), &self.manifest) {
            (Err(error), Some(manifest)) => {
                reporter.show(&error);
                let message = format!("the bundle `{}` of {} has errors", recipe.name, manifest.display());
                Err(Diagnostic::error("bundle-failed", message).into())
            }
            (outcome, _) => outcome,
        });
        each.collect()
    }
}

fn select(recipes: &mut Vec<Recipe>, names: &[String], manifest: &Path) -> Outcome {
    let answers = |recipe: &Recipe, name: &String| recipe.name == *name || recipe.bundle == *name;
    if let Some(name) = names.iter().find(|name| !recipes.iter().any(|recipe| answers(recipe, name))) {
        let known = recipes.iter().map(|recipe| format!("`{}`", recipe.name)).join(", ");
        return Err(failure(
            "unknown-bundle",
            format!("{} has no bundle `{name}`; it has {known}", manifest.display()),
        ));
    }
    recipes.retain(|recipe| names.is_empty() || names.iter().any(|name| answers(recipe, name)));
    Ok(())
}
