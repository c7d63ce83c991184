//! `qdc run`

use std::path::{Path, PathBuf};

use qdc_bundle::{Bundle, Field, ParamKind, Returns, Signature};

use super::call::{Call, Device, Tensor, field_name, npy};
use super::report::{self, Outcome, Reporter, failure};
use super::source::{SourceOptions, assignment, compile};
use crate::interp::Watch;

#[derive(clap::Args)]
pub struct Args {
    /// A Quadrants module, or a file made by `qdc build`
    #[arg(value_name = "SRC_OR_BUNDLE")]
    input: PathBuf,
    /// The kernel or routine to run
    entry: String,
    /// A value for each parameter, such as n=3, v=[0,1.5] or x=FILE.npy, and the initial contents of any fields
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    arguments: Vec<(String, String)>,
    /// Save the written arrays, the fields and the results in DIR, as .npy files
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the time of each task to standard error
    #[arg(long)]
    profile: bool,
    /// Save the time of each launch in FILE, as a Chrome trace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    options: SourceOptions,
    #[command(flatten)]
    device: Device,
    /// For carrying a module's state from one run to the next: treat every field as exported
    #[arg(long, hide = true)]
    private_fields: bool,
}

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        // A pipe can be read only once, so it goes by its name.
        let is_named_bundle = self.input.extension().is_some_and(|suffix| suffix == "qdb");
        let file = if is_named_bundle || self.input.is_file() { report::read(&self.input)? } else { Vec::new() };
        let has_magic = !file.is_empty() && Bundle::parse(&file).err() != Some(qdc_bundle::Error::NotABundle);
        let printer = |text: &str| _ = report::print(text);
        let engine = if is_named_bundle || has_magic {
            if self.device.needs_source() || !self.options.are_defaults() {
                return Err(failure(
                    "needs-source",
                    "--arch interp, and the compiler's options such as -D, --fp and --debug, need a module, not a bundle",
                ));
            }
            self.device.load(&file, printer)?
        } else {
            let mut compilation = compile(&self.input, &self.device.aim(self.options.settings()), reporter)?;
            compilation.fields.iter_mut().for_each(|field| field.exported |= self.private_fields);
            self.device.build(compilation, printer, reporter)?
        };
        let (signature, fields) = (engine.signature(&self.entry)?, engine.fields());
        let mut call = Call::given(signature, fields, &self.arguments)?;
        call.complete(signature)?;
        if self.out.is_some() {
            call.include(fields);
        }
        let lack = || failure("cannot-run", "--profile and --trace need a device, not the interpreter");
        let profiled = (self.profile || self.trace.is_some()).then(|| engine.module().ok_or_else(lack)).transpose()?;
        profiled.inspect(|module| module.start_profile());
        let mut watch = Watch::default();
        let results = engine.call_watched(signature, &mut call, Some(&mut watch));
        watch.warnings.iter().for_each(|warning| reporter.show(warning));
        let results = results?;
        if let Some(coverage) = engine.module().and_then(qdc_loader::Module::coverage) {
            coverage.save().map_err(|error| failure("cannot-write", error))?;
        }
        if let Some(profile) = profiled.map(qdc_loader::Module::stop_profile) {
            self.trace.iter().try_for_each(|file| report::write(file, profile.chrome_trace().as_bytes()))?;
            if self.profile {
                eprint!("{profile}");
            }
        }
        if let Some(folder) = &self.out {
            save(folder, signature, fields, &call, &results)?;
        }
        report::print(results.iter().map(|result| format!("{result}\n")).collect::<String>())
    }
}

fn save(folder: &Path, signature: &Signature, fields: &[Field], call: &Call, results: &[Tensor]) -> Outcome {
    let save = |name: &str, tensor: &Tensor| report::write(&folder.join(format!("{name}.npy")), &npy::encode(tensor));
    for param in &signature.params {
        if matches!(param.kind, ParamKind::Array { written: true, .. }) {
            save(&param.name, &call.tensors[call.params[&param.name]])?;
        }
    }
    for (field, position) in fields.iter().zip(&call.fields) {
        position.iter().try_for_each(|&position| save(&field_name(field, signature), &call.tensors[position]))?;
    }
    match signature.returns {
        Returns::One(_) => save("return", &results[0]),
        Returns::Struct(ref names, _) => {
            names.iter().zip(results).try_for_each(|(name, result)| save(&format!("return.{name}"), result))
        }
        _ => results.iter().enumerate().try_for_each(|(position, result)| save(&format!("return.{position}"), result)),
    }
}
