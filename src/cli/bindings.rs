//! `qdc bindings`

use std::path::{Path, PathBuf};

use itertools::Itertools;
use qdc_bindgen::{Interface, LANGUAGES, Language};
use qdc_bundle::Bundle;

use super::report::{self, Outcome, failure};

#[derive(clap::Args)]
pub struct Args {
    /// A file made by `qdc build`
    bundle: PathBuf,
    /// NAME.h for C and C++, or NAME.pyi for Python
    #[arg(value_name = "FILE", required = true, value_parser = Bindings::parse)]
    files: Vec<Bindings>,
}

/// A file to generate. Its stem names the interface.
#[derive(Clone)]
pub struct Bindings {
    pub path: PathBuf,
    pub language: &'static Language,
}

impl Bindings {
    pub fn parse(path: &str) -> Result<Self, String> {
        let suffix = Path::new(path).extension().unwrap_or_default();
        let language = LANGUAGES.iter().find(|language| suffix == language.suffix).ok_or_else(|| {
            format!("it must end in {}", LANGUAGES.iter().map(|language| format!(".{}", language.suffix)).join(" or "))
        })?;
        Ok(Self { path: path.into(), language })
    }

    pub fn generate(&self, bundle: &[u8]) -> Outcome<(PathBuf, Vec<u8>)> {
        let bundle = Bundle::parse(bundle).map_err(|error| failure("bad-bundle", error))?;
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let interface = Interface::of(&name, bundle.index()).map_err(|error| failure("bad-bundle", error))?;
        Ok((self.path.clone(), (self.language.generate)(&interface).into_bytes()))
    }
}

impl Args {
    pub fn run(self) -> Outcome {
        let bundle = report::read(&self.bundle)?;
        let files: Vec<_> = self.files.iter().map(|file| file.generate(&bundle)).try_collect()?;
        report::write_all(&files)
    }
}
