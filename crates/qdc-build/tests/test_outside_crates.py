"""Crates outside the checkout, whose build scripts use qdc-build."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import compiler
import numpy as np
import pytest
from check import QDC
from PIL import Image

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
# They share their dependencies' artifacts.
TARGET = ROOT / "target/outside"
MANIFEST = f"""\
[package]
name = "outside"
edition = "2021"

[dependencies]
qdc-loader.path = '{ROOT}/crates/qdc-loader'

[build-dependencies]
qdc-build.path = '{ROOT}/crates/qdc-build'
"""
ONE_LINE = "import quadrants as qd\n\n@qd.kernel\ndef one() -> qd.i32:\n    return 1\n"
CALLS_ONE = """\
mod k { qdc_loader::include_bundle!("k"); }
fn main() { println!("{}", unsafe { k::load().unwrap().one().unwrap() }); }
"""


class Crate:
    def __init__(self, folder, files=None):
        self.folder = folder
        for name, text in ({"Cargo.toml": MANIFEST} | (files or {})).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        shutil.copy(ROOT / "Cargo.lock", folder)

    def cargo(self, command, *arguments, fails=False, **variables):
        env = os.environ | {"CARGO_TARGET_DIR": TARGET, "CARGO_PROFILE_DEV_DEBUG": "false", "QDC": shutil.which(QDC)}
        line = ["cargo", command, "--offline", "--color=never", *arguments]
        done = subprocess.run(line, cwd=self.folder, env=env | variables, capture_output=True, text=True)
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done


def scripted(folder, script, **files):
    script = f"use qdc_build::Build;\nfn main() {{ {script} }}"
    # Cargo tells packages that share a target folder apart by their name and version, not their place.
    manifest = MANIFEST.replace('"outside"', f'"{folder.name.lower()}"')
    return Crate(
        folder, {"Cargo.toml": manifest, "build.rs": script, "src/main.rs": CALLS_ONE, "k.qd.py": ONE_LINE} | files
    )


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = shutil.copytree(HERE / "crate", tmp_path_factory.mktemp("outside") / "my crate", copy_function=shutil.copy)
    for name in "every_kind", "every_gradient":
        shutil.copy(ROOT / f"tests/python/{name}.qd.py", folder / "kernels")
    return Crate(folder)


@pytest.mark.parametrize("arch", ["cpu", *os.environ.get("QDC_TEST_GPUS", "").split()])
def test_the_generated_modules_work(outside, arch):
    # The others are built only for the CPU.
    skipped = [] if arch == "cpu" else ["--skip", "a_debug_build"]
    printed = outside.cargo("test", "--test", "calls", "--", *skipped, QDC_ARCH=arch).stdout
    assert f"ok. {8 if arch == 'cpu' else 7} passed" in printed


@pytest.mark.parametrize("arch", ["cpu", *os.environ.get("QDC_TEST_GPUS", "").split()])
def test_the_generated_modules_find_gradients(outside, arch):
    assert "ok. 7 passed" in outside.cargo("test", "--test", "gradients", QDC_ARCH=arch).stdout


def test_docstrings_are_documentation_and_never_tests(outside):
    assert "running 0 tests" in outside.cargo("test", "--doc").stdout
    outside.cargo("doc", "--no-deps", "--lib")
    page = (TARGET / "doc/outside/every_kind/struct.Kernels.html").read_text()
    assert "Add <code>a</code> times <code>x</code> to <code>y</code>." in page
    assert "Reads x[i] and &lt;b&gt;" in (TARGET / "doc/outside/awkward/struct.Kernels.html").read_text()


def test_linked_code_is_in_the_programs_own_text(outside):
    program = re.search(r"Executable .*\((.*)\)", outside.cargo("test", "--test", "calls", "--no-run").stderr)[1]
    symbols = subprocess.run(["nm", outside.folder / program], capture_output=True, text=True, check=True).stdout
    assert re.search(r"(?im) t qdc_saxpy_\w+_run_\w+$", symbols)
    assert "qdc_answer" not in symbols


def test_an_edit_to_an_import_rebuilds_and_nothing_else_does(outside):
    assert outside.cargo("run").stdout == "42 1040\n"
    (outside.folder / "notes.txt").write_text("Not an input.")
    assert "Compiling" not in outside.cargo("run").stderr
    (outside.folder / "-library/factors.py").write_text("FACTOR = 5\n")
    assert outside.cargo("run").stdout == "52 1050\n"
    manifest = outside.folder / "kernels/qdc.toml"
    manifest.write_text(manifest.read_text().replace("1000", "2000"))
    assert outside.cargo("run").stdout == "52 2050\n"


MISTAKES = {
    "unsafe { k.saxpy(1.0, &[1.0f64], &mut [1.0f32]) }": "E0277",
    "unsafe { k.saxpy(1.0, &[1.0f32], &[1.0f32]) }": "E0277",
    "unsafe { k.saxpy(1, &[1.0f32], &mut [1.0f32]) }": "E0308",
    "unsafe { k.trace(&[[1.0f32; 3]]) }": "E0277",
    "unsafe { k.saxpy(1.0, k.grid(), &mut [1.0f32]) }": "E0277",
    "unsafe { k.drift(&*world, &world.state) }": "E0308",
    "{ let mut y = [1.0f32]; unsafe { k.saxpy(1.0, &y, &mut y) } }": "E0502",
    "k.greet()": "E0133",
    "k.total().fill(1.0f32)": "E0308",
}


def test_a_wrong_call_is_a_rustc_error(outside):
    head = "pub fn f{}(k: &outside::every_kind::Kernels, world: &mut outside::every_kind::World) {{ let _ = {}; }}\n"
    (outside.folder / "examples").mkdir()
    (outside.folder / "examples/wrong.rs").write_text("".join(map(head.format, range(99), MISTAKES)) + "fn main() {}")
    printed = outside.cargo("build", "--example", "wrong", "--message-format=short", fails=True).stderr
    shutil.rmtree(outside.folder / "examples")
    found = {int(line): code for line, code in re.findall(r"wrong.rs:(\d+):\d+: error\[(\w+)\]", printed)}
    assert found == dict(enumerate(MISTAKES.values(), 1))


def test_a_compile_error_shows_its_source_line_and_a_warning_is_passed_on(tmp_path):
    script = 'Build::module("k.qd.py").target("cpu").define("k.UNREAD", 1).run()'
    crate = scripted(tmp_path, script, **{"k.qd.py": ONE_LINE.replace("return 1", "return missing")})
    printed = crate.cargo("build", fails=True).stderr
    assert "k.qd.py:5:12" in printed and "return missing" in printed and "panicked" not in printed
    (tmp_path / "k.qd.py").write_text(ONE_LINE)
    assert re.search(r"warning: .*k\.UNREAD", crate.cargo("build").stderr)


def test_a_prebuilt_bundle_needs_no_compiler(tmp_path):
    crate = scripted(tmp_path, 'Build::prebuilt("k.qdb").link_statically().run()')
    targets = [f"--target=cpu:{arch}-{system}" for arch in ("x86_64", "aarch64") for system in ("linux", "darwin")]
    for answer in "12":
        (tmp_path / "k.qd.py").write_text(ONE_LINE.replace("1\n", f"{answer}\n"))
        compiler.run("build", tmp_path / "k.qd.py", "-o", tmp_path / "k.qdb", *targets)
        assert crate.cargo("run", QDC="nowhere").stdout == f"{answer}\n"


def test_a_bundle_that_the_script_no_longer_builds_cannot_be_included(tmp_path):
    script = 'Build::module("k.qd.py").target("cpu:native").name(include_str!("name")).run()'
    crate = scripted(tmp_path, script, name="k")
    crate.cargo("check")
    (tmp_path / "name").write_text("renamed")
    assert "qdc/k.rs" in crate.cargo("check", fails=True).stderr


def test_a_script_that_survives_a_failure_tries_again(tmp_path):
    script = """let build = |file| Build::module(file).target("cpu:native").name("k");
        build("k.qd.py").compiler("./qdc").try_run().unwrap_or_else(|_| build("spare.qd.py").run())"""
    crate = scripted(tmp_path, script, **{"spare.qd.py": ONE_LINE})
    assert crate.cargo("run").stdout == "1\n"
    assert "Compiling" not in crate.cargo("run").stderr

    (tmp_path / "qdc").symlink_to(Path(shutil.which(QDC)).resolve())
    (tmp_path / "k.qd.py").write_text("import config\n" + ONE_LINE.replace("return 1", "return config.N"))
    assert crate.cargo("run").stdout == "1\n"
    (tmp_path / "config.py").write_text("N = 2\n")
    assert crate.cargo("run").stdout == "2\n"
    assert "Compiling" not in crate.cargo("run").stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('Build::module("k.qd.py").compiler("nowhere").run()', "cannot find the compiler `nowhere`"),
        ('Build::module("k.qd.py").target("tpu").run()', "the targets are cpu, cuda"),
        ('Build::module("gone.qd.py").run()', "gone.qd.py"),
        ('Build::module("k.qd.py").target("cpu:aarch64-windows").run()', "it has no code for "),
        ('for n in ["k", "K"] { Build::module("k.qd.py").target("cpu").name(n).run() }', "two bundles are named `K`"),
        ('Build::prebuilt("k.qd.py").run()', "k.qd.py: this is not a qdc bundle"),
        ('Build::prebuilt("k.qdb").debug().run()', "k.qdb is already built"),
        ('Build::prebuilt("a\\ncargo::warning=b").name("k").run()', "cargo cannot be told of the path"),
    ],
    ids=range(8),
)
def test_a_mistake_in_the_script_is_named(tmp_path, script, message):
    printed = scripted(tmp_path, script).cargo("check", fails=True).stderr
    assert message in printed and "panicked" not in printed


@pytest.mark.cross
def test_the_cpu_code_is_for_cargos_target(tmp_path):
    crate = scripted(tmp_path, 'Build::module("k.qd.py").target("cpu").link_statically().run()')
    assert crate.cargo("run", "--target", "aarch64-unknown-linux-gnu").stdout == "1\n"


def test_the_manuals_crate_prints_what_it_says(tmp_path):
    page = (ROOT / "docs/rust.md").read_text("utf-8")
    files = {name: text for text, name in re.findall(r"(?s)```\w+\n((?:#|//) (\S+\.\w+)\n.*?)```", page)}
    files["Cargo.toml"] = files["Cargo.toml"].replace("path/to/qdc", str(ROOT))
    assert f"// {Crate(tmp_path, files).cargo('run').stdout}" in files["src/main.rs"]


def test_the_mpm_example_falls_freely_and_makes_an_animation(tmp_path):
    example = ROOT / "examples/mpm"
    folder = shutil.copytree(example, tmp_path / "mpm", ignore=lambda *_: ["target"], copy_function=shutil.copy)
    crate = Crate(folder, {"Cargo.toml": (example / "Cargo.toml").read_text().replace("../..", str(ROOT))})
    assert "ok. 1 passed" in crate.cargo("test").stdout
    crate.cargo("clippy", "--all-targets", "--", "-D", "warnings")
    crate.cargo("run", "--", "film.png", "4")
    with Image.open(folder / "film.png") as film:
        frames = [film.seek(n) or np.asarray(film) for n in range(film.n_frames)]
    assert len(frames) == 4 and (frames[0] != frames[3]).mean() > 0.02
    assert all(set(np.unique((frame[frame > 0] - 1) // 6)) == {0, 1, 2} for frame in frames)
