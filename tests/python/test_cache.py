"""The cache makes a build quicker, and whatever becomes of it, never changes what the build gives."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import qdc
from check import QDC

SOURCE = """\
import quadrants as qd

import config

x = qd.field(qd.f32, shape=8)
y = qd.field(qd.f32, shape=8)


@qd.kernel
def step():
    for i in x:
        x[i] += config.GAIN
    for i in y:
        y[i] = qd.floor(x[7 - i]) * 3


@qd.kernel
def total() -> qd.f32:
    return x[0] + y[0]
"""
TASKS = 3
# One for each back end and each way of joining tasks.
TARGETS = [f"--target={target}" for target in ("cpu:native", "cuda", "amdgpu:gfx90a", "vulkan", "metal")]
EVERYTHING = TASKS * len(TARGETS)
COMMAND = [QDC, "build", "sim.qd.py", "-I", "lib", "--message-format", "json", *TARGETS]
DAY = 24 * 60 * 60


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/lib").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("QDC_CACHE_DIR", str(tmp_path / "cache"))
    Path("sim.qd.py").write_text(SOURCE)
    Path("lib/config.py").write_text("GAIN = 1.5\n")


def attempt(*flags, **options):
    return subprocess.run([*COMMAND, *flags], capture_output=True, text=True, **options)


def build(*flags, **options):
    """Return the summary, with the bundle and the diagnostics."""
    done = attempt(*flags, **options)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    codes = [json.loads(line)["code"] for line in done.stderr.splitlines()]
    return {**summary, "bundle": Path(summary["output"]).read_bytes(), "codes": codes}


def afresh(*flags):
    return build("--no-cache", "-o", "fresh.qdb", *flags)["bundle"]


def results():
    return [path for path in Path(os.environ["QDC_CACHE_DIR"], "results").iterdir() if len(path.name) == 64]


def edit(path, old, new):
    """The file keeps its time, so only its contents can give the edit away."""
    text, status = Path(path).read_text(), os.stat(path)
    assert old in text
    Path(path).write_text(text.replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def total():
    module = qdc.load("sim.qdb", "cpu")
    module.step()
    return module.total()


def test_an_unchanged_build_parses_nothing():
    first, second = build("--timings"), build("--timings")
    assert (first["compiled"], first["reused"], "front end" in first["seconds"]) == (EVERYTHING, 0, True)
    assert (second["compiled"], second["reused"], set(second["seconds"])) == (0, EVERYTHING, {"cache", "elapsed"})
    assert (second["bundle"], second["inputs"]) == (first["bundle"], ["sim.qd.py", "lib/config.py"])


def test_an_unchanged_build_repeats_its_warnings():
    edit("sim.qd.py", "@qd.kernel\ndef total", "@qd.kernel\ndef generic(t: qd.template()): pass\n@qd.kernel\ndef total")
    first, second = attempt(), attempt()
    assert "generic" in first.stderr and second.stderr == first.stderr
    assert json.loads(second.stdout)["compiled"] == 0


@pytest.mark.parametrize(
    ("path", "old", "new", "changed", "result"),
    [
        ("lib/config.py", "1.5", "2.5", 1, 8.5),
        ("sim.qd.py", "* 3", "* 4", 1, 5.5),
        ("sim.qd.py", "import config\n", "import config\n\n# Every line moves.\n", 0, 4.5),
        ("sim.qd.py", "x = qd", "w = qd.field(qd.i32, shape=3)\nx = qd", 0, 4.5),
        ("sim.qd.py", "def step():\n", "def step():\n    for i in range(1, 8):\n        x[i] = 1\n", 1, 7.5),
        ("sim.qd.py", "y = qd.field(qd.f32, shape=8)", "y = qd.field(qd.f32, shape=7)", 2, 4.5),
    ],
    ids=["import", "loop", "comment", "new field", "new loop", "shape"],
)
def test_an_edit_compiles_only_the_tasks_that_it_changes(path, old, new, changed, result):
    build()
    edit(path, old, new)
    again = build()
    assert (again["compiled"], total()) == (changed * len(TARGETS), result)
    assert again["bundle"] == afresh()


@pytest.mark.parametrize("hider", ["config.py", "config/__init__.py"])
def test_a_new_file_that_hides_an_import_is_seen(hider):
    build()
    Path(hider).parent.mkdir(exist_ok=True)
    Path(hider).write_text("GAIN = 2.0\n")
    assert (build()["inputs"], total()) == (["sim.qd.py", hider], 8)


@pytest.mark.parametrize(
    "flags", [["--fp", "strict"], ["--debug"], ["-D", "config.GAIN=2"], ["--target", "cuda:sm_90"]]
)
def test_other_options_are_another_build(flags):
    plain = build()["bundle"]
    assert plain != build(*flags)["bundle"] == afresh(*flags)


def test_loops_that_are_alike_both_run():
    edit(
        "sim.qd.py", "def step():\n", "def step():\n" + "    for i in x:\n        x[i] += x[(i + 1) % 1] * 0 + 1\n" * 2
    )
    assert (build()["compiled"], total()) == (EVERYTHING + 2 * len(TARGETS), 12.5)


def test_a_source_from_a_pipe_is_read_once():
    def piped(gain):
        command = [QDC, "build", "/dev/stdin", "-o", "sim.qdb", "--target", "cpu:native"]
        subprocess.run(command, input=SOURCE.replace("config.GAIN", gain), text=True, check=True)
        return total()

    assert [piped("1"), piped("2"), piped("2")] == [4, 8, 8]


def test_the_bytes_depend_on_neither_folder_nor_jobs(tmp_path, monkeypatch):
    here = afresh("--jobs", "1")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "another folder"))
    assert afresh("--jobs", "7") == here == build()["bundle"]


def test_another_checkout_reuses_every_task(tmp_path, monkeypatch):
    build()
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "checkout"))
    assert build()["compiled"] == 0


def test_no_cache_neither_reads_nor_writes():
    afresh()
    assert not os.path.exists(os.environ["QDC_CACHE_DIR"])
    build()
    assert build("--no-cache")["compiled"] == EVERYTHING


def test_concurrent_builds_share_a_cache_and_an_output():
    expected = afresh()
    builds = [subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL) for _ in range(4)]
    while any(each.poll() is None for each in builds):
        assert not Path("sim.qdb").exists() or Path("sim.qdb").read_bytes() == expected
        time.sleep(0.002)
    assert [each.returncode for each in builds] == [0] * 4
    assert build()["bundle"] == expected
    assert sorted(os.listdir()) == ["fresh.qdb", "lib", "sim.qd.py", "sim.qdb"]


def flip_a_bit(contents, _):
    middle = len(contents) // 2
    return contents[:middle] + bytes([contents[middle] ^ 1]) + contents[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, lambda contents, _: contents[:-1], lambda *_: b"", lambda _, neighbours: neighbours],
    ids=["bit", "truncated", "empty", "swapped"],
)
def test_a_damaged_cache_is_repaired(damage):
    expected, paths = build()["bundle"], results()
    contents = [path.read_bytes() for path in paths]
    for path, own, neighbours in zip(paths, contents, np.roll(np.array(contents, object), 1), strict=True):
        path.write_bytes(damage(own, neighbours))
    again = build()
    assert (again["compiled"], again["bundle"], again["codes"]) == (EVERYTHING, expected, [])
    assert build()["compiled"] == 0


def files_of_at_most(size, on_excess):
    """A write past `size` kills the process in the middle of that file or, if the signal is ignored, fails."""

    def limit():
        signal.signal(signal.SIGXFSZ, on_excess)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@pytest.mark.parametrize("on_excess", [signal.SIG_DFL, signal.SIG_IGN], ids=["killed", "disk full"])
@pytest.mark.parametrize("fraction", [0.01, 0.2, 0.99])
@pytest.mark.parametrize("flags", [[], ["--no-cache"]], ids=["cache", "no cache"])
def test_a_build_that_cannot_finish_writing_leaves_the_old_outputs(on_excess, fraction, flags):
    old = build("--no-cache", "--depfile", "sim.d")["bundle"]
    Path("sim.d").write_text("old")
    edit("lib/config.py", "1.5", "2.5")
    failed = attempt("--depfile", "sim.d", *flags, preexec_fn=files_of_at_most(int(fraction * len(old)), on_excess))
    assert failed.returncode == (1 if on_excess == signal.SIG_IGN else -signal.SIGXFSZ)
    assert (Path("sim.qdb").read_bytes(), Path("sim.d").read_text()) == (old, "old")
    if on_excess == signal.SIG_IGN:
        assert "too large" in failed.stderr
        assert sorted(os.listdir()) == ["lib", "sim.d", "sim.qd.py", "sim.qdb"]
    build()
    assert total() == 8.5


def test_a_cache_that_cannot_be_written_is_only_a_note():
    Path(os.environ["QDC_CACHE_DIR"]).write_text("a file, not a folder")
    assert (build()["codes"], total()) == (["no-cache"], 4.5)


def test_what_goes_unused_is_evicted():
    build()
    kept = set(results())
    build("--debug")
    for path in Path(os.environ["QDC_CACHE_DIR"], "results").iterdir():
        os.utime(path, (time.time() - 15 * DAY,) * 2)
    edit("sim.qd.py", "import config", "import config  # The tasks are used again.")
    assert (build()["compiled"], set(results())) == (0, kept)


def test_clearing_deletes_only_what_qdc_wrote():
    def cache(*flags):
        return subprocess.check_output([QDC, "cache", *flags], text=True)

    build()
    notes = Path(os.environ["QDC_CACHE_DIR"], "results/notes.txt")
    notes.write_text("mine")
    assert cache().startswith(f"{os.environ['QDC_CACHE_DIR']}: {EVERYTHING + 1} results")
    assert ": 0 results" in cache("--clear")
    assert (notes.read_text(), build()["compiled"]) == ("mine", EVERYTHING)
