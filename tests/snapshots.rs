//! Tests that are files, with what the compiler makes of each kept as an insta snapshot.

use std::fs;
use std::path::Path;

use insta::{assert_snapshot, glob};
use qdc::backend::mlir::{Cpu, Platform};
use qdc::diagnostic::{Sources, Style};
use qdc::driver::{Choice, Compilation, Disk, Settings, Target, with_deep_stack};
use qdc::ir;
use qdc::passes::{self, Context, FloatMode, Gpu, Pass, Stage};
use qdc_bundle::{Triple, VectorLevel};

/// What follows `# name:` in a comment of its own.
fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix("# ")?.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

/// Paths in the diagnostics are relative to the repository.
fn compile(path: &Path, sources: &mut Sources) -> (Option<Compilation>, String) {
    let source = path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap();
    let compile = || {
        let (compilation, diagnostics) = Compilation::start(source, &Settings::default(), &Disk, sources);
        (compilation, diagnostics.iter().map(|diagnostic| diagnostic.render(sources, Style::Plain)).collect())
    };
    with_deep_stack(compile).unwrap().unwrap()
}

fn avx2() -> Target {
    Target::Llvm(Platform::Cpu(Cpu { triple: Triple::parse("x86_64-linux").unwrap(), level: VectorLevel::Avx2 }))
}

/// The text form survives a round trip.
fn text_of(module: &ir::Module) -> String {
    let text = module.to_string();
    assert_eq!(ir::parse(&text).unwrap().to_string(), text);
    text
}

#[test]
fn diagnostics() {
    glob!("..", "{tests/diagnostics,fixtures/conformance/errors}/*.qd.py", |path| {
        let (_, rendered) = compile(path, &mut Sources::default());
        assert!(!rendered.is_empty(), "{} draws no diagnostic", path.display());
        assert_snapshot!(rendered);
    });
}

/// A module's IR after the stage that its `# stage:` comment names.
#[test]
fn stages() {
    glob!("ir/stages/*.qd.py", |path| {
        let text = fs::read_to_string(path).unwrap();
        let stage = directive(&text, "stage").map(|name| Stage::named(name).unwrap());
        let (compilation, rendered) = compile(path, &mut Sources::default());
        let targets = [vec![avx2()], Choice::parse("cuda").unwrap().targets(None)].concat();
        let module = compilation.expect(&rendered).ir(stage, &targets).unwrap();
        assert_snapshot!(text_of(&module));
    });
}

/// These also show that the tests and workloads of each way to run a loop still take it.
#[test]
fn remarks() {
    let patterns = [
        "tests/remarks/*",
        "tests/python/scatter_kernels",
        "fixtures/conformance/cases/language/{gathers,inner_sums,own_matrices}",
        "bench/workloads/{cholesky,cloth,dem,lu_solve,mpm,sph}",
    ];
    glob!("..", &format!("{{{}}}.qd.py", patterns.join(",")), |path| {
        let mut sources = Sources::default();
        let (compilation, rendered) = compile(path, &mut sources);
        let remarks = compilation.expect(&rendered).remarks(avx2(), &sources).unwrap();
        assert_snapshot!(remarks.iter().map(ToString::to_string).collect::<String>());
    });
}

/// IR after the passes that its `# passes:` comment lists.
#[test]
fn passes() {
    glob!("ir/passes/*.qir", |path| {
        let text = fs::read_to_string(path).unwrap();
        let mut module = ir::parse(&text).unwrap();
        passes::verify(&module, "the test").unwrap();
        let mut cx =
            Context::new(if directive(&text, "fp") == Some("strict") { FloatMode::Strict } else { FloatMode::Fast });
        (cx.level, cx.gpu) = (VectorLevel::Avx2, Gpu { subgroup: Some(32), ..Gpu::default() });
        for name in directive(&text, "passes").unwrap().split_whitespace() {
            Pass::named(name).unwrap().run(&mut module, &mut cx).unwrap();
        }
        assert_snapshot!(text_of(&module));
    });
}

/// Each file breaks one rule, and its `# error:` comment has the message.
#[test]
fn invalid_ir() {
    glob!("ir/invalid/*.qir", |path| {
        let text = fs::read_to_string(path).unwrap();
        let verify = |module: ir::Module| passes::verify(&module, "it").map_err(|error| error.message);
        let error = ir::parse(&text).map_err(|error| error.to_string()).and_then(verify).unwrap_err();
        assert!(error.ends_with(directive(&text, "error").unwrap()), "{}: {error}", path.display());
    });
}
