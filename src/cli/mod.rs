//! The command line.
//!
//! Invariant: the exit status is 0, or 1 for a fault in the user's source or data, or 2 for a wrong command line.
//! A command writes its output only once all else has succeeded, and each file whole or not at all.

mod bindings;
mod build;
mod cache;
mod call;
mod check;
mod compare;
mod completions;
mod devices;
mod gradcheck;
mod init;
mod inspect;
mod replay;
mod report;
mod resources;
mod run;
mod source;
mod subject;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::report::{MessageFormat, Reporter};
use crate::diagnostic::Diagnostic;
use crate::driver::with_deep_stack;

/// An ahead-of-time compiler for the Quadrants (Taichi) kernel language
#[derive(Parser)]
#[command(name = "qdc", version)]
enum Command {
    /// Compile a module to a bundle, or a project to its bundles
    Build(Diagnosed<build::Args>),
    /// Report a module's or a project's errors without generating code
    Check(Diagnosed<check::Args>),
    /// Run one entry of a module or a bundle
    Run(Diagnosed<run::Args>),
    /// Compare an entry's gradient with finite differences
    Gradcheck(Diagnosed<gradcheck::Args>),
    /// Build a recording, run its launches, and compare the arrays
    Replay(Diagnosed<replay::Args>),
    /// Show what a bundle holds
    Inspect(inspect::Args),
    /// Write a bundle's typed interface for C or Python
    Bindings(bindings::Args),
    /// List this machine's devices, and say which one the loader would take
    Devices(devices::Args),
    /// Start a project
    Init(init::Args),
    /// Show where the cache is and its size, or clear it
    Cache(cache::Args),
    /// Print a script that completes qdc's commands in a shell
    Completions(completions::Args),
    /// For the tests: compare passes and devices with the interpreter
    #[command(hide = true)]
    Compare,
}

/// The arguments of a command whose diagnostics a program may want to read.
#[derive(clap::Args)]
struct Diagnosed<A: clap::Args> {
    #[command(flatten)]
    args: A,
    /// How to write errors, warnings and notes to standard error
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "human")]
    message_format: MessageFormat,
}

impl Command {
    fn message_format(&self) -> MessageFormat {
        match self {
            Self::Build(Diagnosed { message_format, .. })
            | Self::Check(Diagnosed { message_format, .. })
            | Self::Run(Diagnosed { message_format, .. })
            | Self::Replay(Diagnosed { message_format, .. })
            | Self::Gradcheck(Diagnosed { message_format, .. }) => *message_format,
            _ => MessageFormat::Human,
        }
    }
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    let format = command.message_format();
    std::panic::set_hook(Box::new(move |panic| Reporter::new(format).show(&Diagnostic::internal(panic.to_string()))));
    let succeeded = with_deep_stack(|| {
        let mut reporter = Reporter::new(format);
        let outcome = match command {
            Command::Build(Diagnosed { args, .. }) => args.run(&mut reporter),
            Command::Check(Diagnosed { args, .. }) => args.run(&mut reporter),
            Command::Run(Diagnosed { args, .. }) => args.run(&mut reporter),
            Command::Gradcheck(Diagnosed { args, .. }) => args.run(&mut reporter),
            Command::Replay(Diagnosed { args, .. }) => args.run(&mut reporter),
            Command::Inspect(args) => args.run(&mut reporter),
            Command::Bindings(args) => args.run(),
            Command::Devices(args) => args.run(),
            Command::Init(args) => args.run(),
            Command::Cache(args) => args.run(),
            Command::Completions(args) => args.run(Command::command()),
            Command::Compare => compare::serve(),
        };
        outcome.map_err(|failure| reporter.show(&failure)).is_ok()
    });
    let succeeded = succeeded.map_err(|refusal| Reporter::new(format).show(&refusal));
    if succeeded == Ok(Some(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
