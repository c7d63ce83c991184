//! `qdc compare`, which only the tests use: does a call end as it does on the unoptimised interpreter?
//!
//! One process serves many programs, since most take less time to check than LLVM or a Vulkan device takes to start.
//! Each line of its input is a [`Request`], and each line of its output a [`Reply`], both in JSON.
//!
//! Invariant: a step is announced before it starts, so the last one announced is to blame for a crash or a hang too.

mod backwards;
mod state;

use std::io;
use std::path::PathBuf;

use itertools::Itertools;
use qdc_bundle::{Family, Triple, VectorLevel};
use qdc_loader::{Arch, Options};
use serde::{Deserialize, Serialize};

use self::state::State;
use super::call::{Call, Engine};
use super::report::{self, Outcome, failure};
use crate::backend::mlir::{Cpu, Platform};
use crate::diagnostic::{Diagnostic, Sources, Style};
use crate::driver::{Cache, Choice, Compilation, Disk, Progress, Settings, Target, start_workers};
use crate::ir::Module;
use crate::passes::{Context, FloatMode, Stage};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    source: PathBuf,
    entry: String,
    /// As `qdc run` takes them.
    arguments: Vec<(String, String)>,
    floats: FloatMode,
    /// How far a float may be from the reference, relative to one more than its size. Zero asks for the same bits.
    tolerance: f64,
    /// Interpret the IR after each pass that leads to these: a vector level, or a target that has a grid.
    passes: Vec<String>,
    /// Run the code for these: a vector level, or a GPU target.
    devices: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Reply<'a> {
    Step(&'a str),
    /// The step has changed the program, which has been run, and ended as the reference did.
    Agrees(&'a str),
    /// Ends a request, with the reference's results.
    Results(Vec<String>),
    /// Ends a request, at the last step.
    Fault(String),
}

impl Reply<'_> {
    fn send(&self) -> Outcome {
        report::print(serde_json::to_string(self).expect("it is made of strings") + "\n")
    }
}

pub fn serve() -> Outcome {
    start_workers(None)?;
    let mut gpu = None;
    for line in io::stdin().lines() {
        let request = line.and_then(|line| Ok(serde_json::from_str(&line)?));
        let (request, mut sources) = (request.map_err(|cause| failure("bad-request", cause))?, Sources::default());
        match compare(&request, &mut sources, &mut gpu) {
            Ok(results) => Reply::Results(results),
            Err(fault) => Reply::Fault(fault.render(&sources, Style::Plain)),
        }
        .send()?;
    }
    Ok(())
}

/// `gpu` keeps the last module that was loaded on one, and so keeps its device open.
fn compare(request: &Request, sources: &mut Sources, gpu: &mut Option<Engine>) -> Outcome<Vec<String>> {
    Reply::Step("reference").send()?;
    let compilation = compile(request, Choice::Family(Family::Cpu), sources)?;
    let (mut module, mut cx) = (compilation.ir(None, &[])?, compilation.context(&[]));
    let finish = |name: &String| -> Outcome<_> {
        let (choice, level) = device(name)?;
        Ok((if level.is_some() { Stage::Lanes } else { Stage::Grid }, compilation.context(&choice.targets(None))))
    };
    let finishes: Vec<_> = request.passes.iter().map(finish).try_collect()?;
    let mut reference = Reference::new(request, module.clone(), compilation)?;
    // A program that fails here has a race, and the fault is its own.
    reference.interpret("backwards", backwards::of(&module))?;

    if !finishes.is_empty() {
        for stage in Stage::Tasks.path() {
            reference.follow(stage, &mut module, &mut cx)?;
            reference.interpret(&format!("{stage:?} backwards"), backwards::of(&module))?;
        }
    }
    for (stage, mut cx) in finishes {
        reference.follow(stage, &mut module.clone(), &mut cx)?;
    }
    for name in &request.devices {
        Reply::Step(name).send()?;
        let engine = load(request, name, sources)?;
        reference.check(name, &engine)?;
        if VectorLevel::from_name(name).is_none() {
            *gpu = Some(engine);
        }
    }
    Ok(reference.end.results.iter().map(ToString::to_string).collect())
}

/// A call, and how it ends before any pass has run.
struct Reference<'a> {
    request: &'a Request,
    interpreter: Engine,
    start: Call,
    end: State,
}

impl<'a> Reference<'a> {
    fn new(request: &'a Request, module: Module, compilation: Compilation) -> Outcome<Self> {
        let interpreter = Engine::interpreter(module, compilation, &[], |_| {})?;
        let signature = interpreter.signature(&request.entry)?;
        let mut start = Call::given(signature, interpreter.fields(), &request.arguments)?;
        start.complete(signature)?;
        start.include(interpreter.fields());
        Ok(Self { request, end: State::after(&interpreter, &request.entry, &start)?, interpreter, start })
    }

    /// Takes `module` through `stage`, and interprets it whenever a pass has changed it.
    fn follow(&mut self, stage: Stage, module: &mut Module, cx: &mut Context) -> Outcome {
        let mut before = code_of(module);
        for pass in stage.passes() {
            let step = format!("{stage:?} {}", pass.name);
            Reply::Step(&step).send()?;
            pass.run(module, cx)?;
            let after = code_of(module);
            if after != before {
                self.interpret(&step, module.clone())?;
            }
            before = after;
        }
        Ok(())
    }

    fn interpret(&mut self, step: &str, module: Module) -> Outcome {
        Reply::Step(step).send()?;
        self.interpreter.reinterpret(module);
        self.check(step, &self.interpreter)
    }

    fn check(&self, step: &str, engine: &Engine) -> Outcome {
        let end = State::after(engine, &self.request.entry, &self.start)?;
        match end.difference(&self.end, self.request.tolerance) {
            Some(difference) => Err(failure("differs", difference)),
            None => Reply::Agrees(step).send(),
        }
    }
}

/// Bytes that change when any instruction does.
fn code_of(module: &Module) -> Vec<u8> {
    let bodies = module.functions.values().map(|function| &function.body).collect_vec();
    bincode::serde::encode_to_vec(bodies, bincode::config::legacy()).expect("memory takes any IR")
}

fn device(name: &str) -> Outcome<(Choice, Option<VectorLevel>)> {
    let level = VectorLevel::from_name(name);
    let choice = match level.zip(Triple::host()) {
        Some((level, triple)) => Choice::One(Target::Llvm(Platform::Cpu(Cpu { triple, level }))),
        None => Choice::parse(name).map_err(|known| failure("bad-request", known))?,
    };
    Ok((choice, level))
}

fn settings(request: &Request, choice: Choice) -> Settings {
    Settings { targets: Some(vec![choice]), floats: Some(request.floats), ..Settings::default() }
}

fn compile(request: &Request, choice: Choice, sources: &mut Sources) -> Outcome<Compilation> {
    let (compilation, diagnostics) = Compilation::start(&request.source, &settings(request, choice), &Disk, sources);
    let error = || diagnostics.into_iter().find(Diagnostic::is_error).expect("it gives a program or an error").into();
    compilation.ok_or_else(error)
}

/// Builds a bundle for one device, as `qdc build` would.
fn load(request: &Request, name: &str, sources: &mut Sources) -> Outcome<Engine> {
    let (choice, level) = device(name)?;
    let (compilation, targets) = (compile(request, choice, sources)?, settings(request, choice).targets());
    let (bundle, _) = compilation.bundle(&targets, sources, &Cache::default(), &Progress::default())?;
    let arch: Arch = targets.all[0].family().name().parse().expect("each family is an architecture");
    Engine::load_with(&bundle, level.into_iter().fold(Options::new().arch(arch), Options::cpu_level), &[])
}
