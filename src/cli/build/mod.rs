//! `qdc build`

mod depfile;
mod emit;
mod meter;
mod remarks;
mod timings;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;
use qdc_bindgen::Language;
use qdc_bundle::Triple;
use serde_json::json;

use self::emit::Emit;
use super::bindings::Bindings;
use super::report::{self, MessageFormat, Outcome, Reporter, failure, misuse};
use super::resources::Resources;
use super::source::{SourceOptions, compile};
use super::subject::{Subject, Work};
use crate::driver::{self, Account, Built, Cache, Choice, Progress, Recipe, Remark, Settings};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// cpu[:native|:TRIPLE], cuda[:sm_NN], amdgpu[:gfxNNN], vulkan or metal; may be repeated [default: all five]
    #[arg(long = "target", value_name = "TARGET", value_parser = Choice::parse)]
    targets: Option<Vec<Choice>>,
    /// What the target `cpu` stands for [default: this machine]
    #[arg(long, value_name = "TRIPLE", value_parser = Choice::parse_triple)]
    cpu: Option<Triple>,
    #[command(flatten)]
    options: SourceOptions,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    resources: Resources,
}

#[derive(clap::Args)]
struct Outputs {
    /// Where to write one bundle [default: NAME.qdb in the output folder, or standard output with --emit]
    #[arg(short, value_name = "OUT", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// The output folder [default: the project's, or this folder for a module]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Also write the typed interface: NAME.h for C and C++, or NAME.pyi for Python; may be repeated
    #[arg(long, value_name = "FILE", value_parser = Bindings::parse)]
    bindings: Vec<Bindings>,
    /// Also write which files each bundle depends on, for make or ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Print where the time went
    #[arg(long)]
    timings: bool,
    /// Print how each parallel loop runs on a CPU, and why
    #[arg(long)]
    remarks: bool,
    /// Write one stage of the compilation as text, for the last target or else this CPU, in place of a bundle
    #[arg(long, value_enum, value_name = "KIND", conflicts_with_all = ["out_dir", "bindings", "depfile", "timings", "remarks"])]
    emit: Option<Emit>,
}

/// A bundle that has yet to be written.
struct Product {
    path: PathBuf,
    built: Built,
    /// The manifest is among them.
    inputs: Vec<PathBuf>,
    bindings: Vec<Bindings>,
    account: Account,
    elapsed: Duration,
    remarks: Vec<Remark>,
}

impl Args {
    pub fn run(self, reporter: &mut Reporter) -> Outcome {
        let Self { subject, targets, cpu, options, outputs, resources } = self;
        let work = subject.work(&Settings { targets, cpu, ..options.settings() }, reporter)?;
        let recipes = &work.project.recipes;
        if recipes.len() > 1 && (outputs.output.is_some() || outputs.emit.is_some() || !outputs.bindings.is_empty()) {
            let names = recipes.iter().map(|recipe| &recipe.name).join(", ");
            misuse(format!("-o, --bindings and --emit are for one bundle: choose with --bundle from {names}"));
        }
        if let Some(emit) = outputs.emit {
            let Recipe { source, settings, .. } = &recipes[0];
            let text = emit.text(&compile(source, settings, reporter)?, settings, &reporter.sources)?;
            let Some(path) = outputs.output else { return report::print(text) };
            return write(&[(path, text)], reporter.sources.names().map(Path::new));
        }
        let products = resources.with(reporter, |cache, reporter| {
            work.each(reporter, |recipe, reporter| outputs.produce(&work, recipe, cache, reporter))
        })?;
        write(&outputs.files(&products)?, products.iter().flat_map(|product| &product.inputs).map(AsRef::as_ref))?;
        report::print(products.iter().map(|product| outputs.summary(product, &work, reporter.format)).join(""))
    }
}

impl Outputs {
    fn produce(&self, work: &Work, recipe: &Recipe, cache: &Cache, reporter: &mut Reporter) -> Outcome<Product> {
        let Recipe { name, source, settings, .. } = recipe;
        let (start, progress) = (Instant::now(), Progress::default());
        let is_watched = reporter.format == MessageFormat::Human;
        let build = || driver::build(source, settings, &mut reporter.sources, cache, &progress);
        let built = meter::showing(is_watched.then_some(name), &progress, build)
            .map_err(|diagnostics| reporter.show_until_failure(diagnostics).expect("a failure has an error"))?;
        built.warnings.iter().for_each(|warning| reporter.show_rendered(warning));

        let folder = self.out_dir.as_ref().unwrap_or(&work.project.out_dir);
        let path = self.output.clone().unwrap_or_else(|| folder.join(format!("{name}.qdb")));
        let beside = settings.bindings.iter().flatten().filter(|_| self.bindings.is_empty());
        let beside = beside.map(|&language| bindings_beside(&path, language));
        let bindings = beside.chain(self.bindings.iter().cloned()).collect();
        let inputs = built.inputs().chain(work.manifest.clone()).collect();
        let (account, elapsed) = (progress.account().clone(), start.elapsed());
        let remarks = if self.remarks { remarks::of(recipe, &mut reporter.sources)? } else { Vec::new() };
        Ok(Product { path, built, inputs, bindings, account, elapsed, remarks })
    }

    /// A bundle comes after its bindings, so that they are not stale while it looks fresh.
    fn files(&self, products: &[Product]) -> Outcome<Vec<(PathBuf, Vec<u8>)>> {
        let mut files = Vec::new();
        if let Some(path) = &self.depfile {
            files.push((path.clone(), depfile::text(products.iter().map(|each| (&*each.path, &*each.inputs)))?));
        }
        for Product { path, built, bindings, .. } in products {
            bindings.iter().try_for_each(|file| file.generate(&built.bundle).map(|file| files.push(file)))?;
            files.push((path.clone(), built.bundle.clone()));
        }
        Ok(files)
    }

    fn summary(&self, product: &Product, work: &Work, format: MessageFormat) -> String {
        let Product { path, built, inputs, account, elapsed, remarks, .. } = product;
        let compiled = account.total().compiled;
        let (path, reused) = (path.display().to_string(), built.tasks - compiled);
        if format == MessageFormat::Json {
            let inputs = inputs.iter().map(|input| input.display().to_string()).collect_vec();
            let mut summary = json!({ "output": path, "inputs": inputs, "compiled": compiled, "reused": reused });
            if self.timings {
                summary["seconds"] = timings::json(account, *elapsed);
            }
            if self.remarks {
                summary["remarks"] = json!(remarks);
            }
            return format!("{summary}\n");
        }
        let line = format!("{path}: {compiled} compiled, {reused} from the cache\n");
        let summary = match (self.timings, &work.manifest) {
            (true, _) => line + &timings::table(account, *elapsed),
            (false, Some(_)) => line,
            (false, None) => String::new(),
        };
        remarks.iter().map(Remark::to_string).chain([summary]).collect()
    }
}

fn bindings_beside(bundle: &Path, language: &'static Language) -> Bindings {
    let mut path = bundle.with_extension(language.suffix);
    // A variant's name has a hyphen, which `import` cannot spell.
    if language.name == "python" {
        path.set_file_name(path.file_name().unwrap_or_default().to_string_lossy().replace('-', "_"));
    }
    Bindings { path, language }
}

/// Refuses to write over an input, or to write one file twice.
fn write<'a>(files: &[(PathBuf, Vec<u8>)], inputs: impl Iterator<Item = &'a Path>) -> Outcome {
    let identity = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    let mut taken = inputs.unique().filter_map(identity).map(|input| (input, "is a source file")).collect_vec();
    for (path, _) in files {
        let Some(own) = identity(path).filter(|own| own.is_file() || !own.exists()) else { continue };
        if let Some((_, clash)) = taken.iter().find(|(other, _)| *other == own) {
            return Err(failure("cannot-write", format!("{} {clash}, and would be lost", path.display())));
        }
        taken.push((own, "is named for two outputs"));
    }
    report::write_all(files)
}
