//! `qdc check`

use super::report::{Outcome, Reporter};
use super::source::{SourceOptions, compile};
use super::subject::Subject;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    options: SourceOptions,
}

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        let work = self.subject.work(&self.options.settings(), reporter)?;
        work.each(reporter, |recipe, reporter| compile(&recipe.source, &recipe.settings, reporter).map(drop)).map(drop)
    }
}
