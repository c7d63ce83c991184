"""`qdc.toml`, and the commands and options that fit qdc into a build system."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
import qdc
from check import QDC

SOURCE = """\
import quadrants as qd

import config


@qd.kernel
def answer() -> qd.f64:
    return qd.cast(config.A, qd.f64) + qd.cast(config.B, qd.f64)
"""
MANIFEST = """\
# Größen
targets = ["cpu:native"]
include = ["lib"]
defines = { "config.A" = 10 }

[bundles.plain]
source = "src/sim.qd.py"

[bundles.family]
source = "src/sim.qd.py"
defines.config.B = 2

[bundles.family.variants.inherits]

[bundles.family.variants.own]
defines = { "config.A" = "4 * 5" }

[bundles.family.variants.other-lib]
include = ["other"]
defines = { "config.B" = "C" }
"""
ANSWERS = {"plain": 11, "family-inherits": 12, "family-own": 22, "family-other-lib": 17}
ONE = 'targets = ["cpu:native"]\ninclude = ["lib"]\n[bundles.one]\nsource = "src/sim.qd.py"\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"src/sim.qd.py": SOURCE, "lib/config.py": "A, B = 0, 1\n", "other/config.py": "A, B, C = 0, 0, 7\n"}
    for name, text in {**files, "qdc.toml": MANIFEST}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")


def run(*arguments, status=0, **options):
    done = subprocess.run([QDC, *arguments], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def answers(folder="build"):
    return {path.stem: qdc.load(path, "cpu").answer() for path in Path(folder).glob("*.qdb")}


def test_a_bare_build_makes_every_bundle_and_variant():
    assert re.findall(r"(?m)^build/(.*)\.qdb: ", run("build")) == list(ANSWERS)
    assert answers() == ANSWERS


def test_paths_start_from_the_manifest_wherever_qdc_runs(tmp_path):
    Path("qdc.toml").write_text(f'out-dir = "out/bundles"\n{ONE}')
    run("build", cwd="src")
    run("build", "--manifest", tmp_path / "qdc.toml", "--out-dir", tmp_path / "elsewhere", cwd="/")
    assert answers("out/bundles") == answers("elsewhere") == {"one": 1}


def test_the_command_line_chooses_bundles_and_comes_before_the_manifest():
    run("build", "--bundle", "family-own", "--bundle", "plain", "-D", "config.A=100")
    assert answers() == {"plain": 101, "family-own": 102}
    run("build", "--bundle", "family", "--target", "vulkan", "--out-dir", "gpu")
    assert sorted(os.listdir("gpu")) == [f"{name}.qdb" for name in sorted(ANSWERS) if name != "plain"]
    assert "payload cpu" not in run("inspect", "gpu/family-own.qdb")
    assert "`family-own`" in run("build", "--bundle", "own", status=1)
    assert "--bundle" in run("build", "-o", "all.qdb", status=2)


def test_a_module_that_is_named_takes_nothing_from_the_project():
    assert "config" in run("build", "src/sim.qd.py", status=1)


def test_every_key_has_its_flags_effect():
    Path("qdc.toml").write_text(f'fp = "strict"\nbindings = ["c", "python"]\n{ONE}debug = true\n')
    flags = ["-I", "lib", "--target", "cpu:native", "--fp", "strict", "--debug", "-o", "flags/one.qdb"]
    run("build", "src/sim.qd.py", *flags, "--bindings", "flags/one.h", "--bindings", "flags/one.pyi")
    run("build")
    by_flags, by_keys = ({path.name: path.read_bytes() for path in Path(it).iterdir()} for it in ("flags", "build"))
    assert by_keys == by_flags and len(by_keys) == 3


def test_a_variants_stub_has_a_name_that_python_can_import():
    Path("qdc.toml").write_text(f'bindings = ["c", "python"]\n{ONE}[bundles.one.variants.per-cell]\n')
    run("build", "--out-dir", "my-build")
    assert sorted(os.listdir("my-build")) == ["one-per-cell.h", "one-per-cell.qdb", "one_per_cell.pyi"]


@pytest.mark.parametrize(
    ("value", "answer"),
    [("true", 2), ("-3", -2), ("0x10", 17), ("0.5", 1.5), ("2e3", 2001), ("-inf", float("-inf")), ("'len(\"ab\")'", 3)],
)
def test_a_value_becomes_python(value, answer):
    Path("qdc.toml").write_text(f"{ONE}defines.config.A = {value}\n")
    run("build")
    assert answers() == {"one": answer}


def test_an_array_becomes_a_list():
    Path("lib/config.py").write_text("L = []\nA, B = L[0][1], L[1]\n")
    Path("qdc.toml").write_text(f"{ONE}defines.config.L = [[1, 2], '3 + 4']\n")
    run("build")
    assert answers() == {"one": 9}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_from_windows_is_the_same(encoding):
    Path("qdc.toml").write_text(MANIFEST.rstrip(), encoding, newline="\r\n")
    run("build")
    assert answers() == ANSWERS


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "no bundles"),
        (f"{ONE}# Größe".encode("cp1252"), 5, "not in UTF-8"),
        (ONE.encode("utf-16-le"), 1, "not in UTF-8"),
        (f"{ONE}target = []", 5, "unknown field `target`"),
        (f"{ONE}targets = []", 5, "name a target"),
        (f"{ONE}targets = ['cpu', 'gpu']", 5, "no target `gpu`"),
        (f"{ONE}targets = 'cpu'", 5, "expected a sequence"),
        (f"{ONE}fp = 'exact'", 5, "`fast` or `strict`"),
        (f"{ONE}bindings = ['java']", 5, "not `java`"),
        (f"{ONE}defines.config.A = 2026-01-01", 5, "`A` must be"),
        (f"{ONE}defines = {{ config.A = 1, 'config.A' = 2 }}", 5, "defined twice"),
        (f"{ONE}out-dir = 'out'", 5, "belongs at the top"),
        (f"source = 'a.py'\n{ONE}", 1, "belongs in a table"),
        (f"{ONE}[variants.fast]", 5, "bundles.NAME.variants"),
        (f"{ONE}[bundles.one.variants.a.variants.b]", 5, "cannot have variants"),
        (f"{ONE}[bundles.two]", 5, "no `source`"),
        (f"{ONE}[bundles.'../up']", 5, "letters, digits"),
        (f"{ONE}[bundles.ONE]\nsource = 'b.py'", 5, "already a bundle `one`"),
        (f"{ONE}[bundles.one.variants.a]\n[bundles.one-a]\nsource = 'b.py'", 6, "already a bundle `one-a`"),
        (f"{ONE}[bundles.one]", 5, "duplicate"),
        (f"{ONE}fp = “strict”", 5, "quote"),
        (f'{ONE}include = ["lib\\more"]', 5, "escape"),
    ],
)
def test_a_fault_in_the_manifest_is_shown_with_its_line(text, line, words):
    Path("qdc.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    fault = json.loads(run("build", "--message-format", "json", status=1))
    assert (fault["code"], fault["labels"][0]["start"]["line"]) == ("bad-manifest", line)
    assert words in fault["message"]


@pytest.mark.parametrize("command", ["build", "check"])
def test_one_bad_variant_is_named_and_nothing_is_written(command):
    Path("other/config.py").write_text("A = 0\nB = 0\n")
    errors = run(command, status=1)
    assert "`C`" in errors and "the bundle `family-other-lib`" in errors
    assert not Path("build").exists()


def test_no_output_may_be_an_input_or_another_output():
    assert "source file" in run("build", "--bundle", "plain", "--depfile", "qdc.toml", status=1)
    assert "two outputs" in run("build", "--bundle", "plain", "--depfile", "build/plain.qdb", status=1)
    assert Path("qdc.toml").read_text("utf-8") == MANIFEST and not Path("build").exists()


def test_an_output_that_is_a_link_stays_one():
    Path("build").mkdir()
    Path("build/plain.qdb").symlink_to("../assets/sim.qdb")
    for a in (1, 2):
        run("build", "--bundle", "plain", "-D", f"config.A={a}")
        assert answers("assets") == {"sim": a + 1}
    Path("loop").symlink_to("loop")
    assert "cannot write loop" in run("build", "--bundle", "plain", "-o", "loop", status=1)


def test_cpu_can_stand_for_another_machine():
    run("build", "--bundle", "plain", "--target", "cpu", "--cpu", "aarch64-apple-darwin")
    assert re.findall(r"payload (\S+)", run("inspect", "build/plain.qdb")) == ["cpu:aarch64-apple-darwin"]


def test_init_starts_a_project_that_builds():
    run("init", "new")
    run("build", cwd="new")
    promised = re.search(r"qdc build +# (\S+)", (Path(__file__).parents[2] / "docs/projects.md").read_text("utf-8"))[1]
    assert "entry saxpy" in run("inspect", promised, cwd="new")
    assert "already there" in run("init", "new", status=1)


def test_each_key_that_init_suggests_is_valid():
    run("init", "new")
    manifest = Path("new/qdc.toml")
    manifest.write_text(re.sub(r"(?m)^# (?=\w+ = )", "", manifest.read_text()))
    Path("new/lib").mkdir()
    Path("new/lib/config.py").write_text("size = 1\n")
    Path("new/kernels.qd.py").write_text(SOURCE.replace("f64", "f32").replace(".A", ".size").replace(".B", ".size"))
    run("build", cwd="new")
    assert answers("new/build") == {"kernels": 1024}


def test_init_takes_up_the_modules_that_are_there():
    for name in ('a "b".qd.py', "a__b_.qd.py", "._hidden.qd.py"):
        Path("src", name).write_text(SOURCE)
    run("init", cwd="src")
    run("build", "-I", "../lib", "--target", "cpu:native", cwd="src")
    assert answers("src/build") == {"a__b_": 1, "a__b__": 1, "sim": 1}


RULES = {
    "make": ("Makefile", "build/one.qdb:\n\t{} build --depfile one.d\n-include one.d\n"),
    "ninja": (
        "build.ninja",
        "rule qdc\n command = {} build --depfile one.d\n depfile = one.d\nbuild build/one.qdb: qdc\n",
    ),
}


@pytest.mark.parametrize("tool", RULES)
def test_a_build_system_follows_the_depfile(tool):
    def rebuilds():
        return "compiled" in subprocess.check_output([tool], text=True)

    def age_the_bundle():
        for path in Path().rglob("*"):
            os.utime(path, (1e9, 1e9))

    library = Path("lib").rename("a $lib #1: größer")
    Path("qdc.toml").write_text(ONE.replace("lib", library.name), "utf-8")
    Path(RULES[tool][0]).write_text(RULES[tool][1].format(QDC))
    assert [rebuilds(), rebuilds()] == [True, False]
    for changed in (library / "config.py", Path("src/sim.qd.py"), Path("qdc.toml")):
        age_the_bundle()
        changed.touch()
        assert [rebuilds(), rebuilds()] == [True, False]
    (library / "config.py").rename("src/config.py")
    assert [rebuilds(), rebuilds()] == [True, False]


def test_timings_name_each_step_and_the_slowest_kernels():
    steps = re.findall(
        r"(?m)^ +\d+\.\d+ s  (.*)", run("build", "--bundle=plain", "--timings", "--no-cache", "--target=cuda")
    )
    assert steps[:6] == ["cache", "front end", "passes", "cuda:sm_60", "linking", "elapsed"]
    assert "`answer`" in steps[6]


def test_a_terminal_sees_a_long_build_go_on():
    """The build lasts until the test has seen the meter, and writes the source."""
    os.mkfifo("slow.qd.py")
    screen, terminal = pty.openpty()
    command = [QDC, "build", "slow.qd.py", "-I", "lib", "--target", "cpu:native"]
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as build:
        os.close(terminal)
        shown = b""
        while b"slow" not in shown:
            shown += os.read(screen, 1024)
        Path("slow.qd.py").write_text(SOURCE)
    os.close(screen)
    assert (build.returncode, answers(".")) == (0, {"slow": 1})


def test_bash_completes_commands_and_options():
    def completions(*words):
        ask = 'eval "$SCRIPT"; COMP_WORDS=(qdc "$@"); COMP_CWORD=$#; _qdc qdc "${@: -1}" "${COMP_WORDS[-2]}"'
        command = ["bash", "-c", ask + '; echo "${COMPREPLY[@]}"', "-", *words]
        return subprocess.check_output(command, env={"SCRIPT": run("completions", "bash")}, text=True).split()

    assert completions("in") == ["inspect", "init"]
    assert completions("build", "--dep") == ["--depfile"]
