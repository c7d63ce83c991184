//! `qdc completions`

use clap_complete::Shell;

use super::report::{self, Outcome};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self, mut command: clap::Command) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "qdc", &mut script);
        report::print(script)
    }
}
