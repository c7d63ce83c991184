"""Scripts are recorded under Quadrants, and replayed."""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import compiler
import pytest
from check import QDC
from machine import GPUS

SCRIPTS = Path(__file__).parent / "recorded"
STORED = Path(__file__).parents[2] / "fixtures" / "recordings"


def record(script, folder, *flags):
    command = [sys.executable, "-m", "qdc.record", "-o", folder, *flags, script]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    @functools.cache
    def record_once(name, *flags):
        folder = tmp_path_factory.mktemp(name) / "recording"
        done = record(SCRIPTS / f"{name}.py", folder, *flags)
        assert done.returncode == 0, done.stderr
        return folder

    return record_once


@pytest.fixture
def stored(tmp_path):
    """A copy of the recording of `package.py`, to be changed."""
    return shutil.copytree(STORED / "format-1", tmp_path / "copy")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def refusal(folder, *flags):
    done = subprocess.run([QDC, "replay", folder, "--message-format=json", *flags], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stderr.splitlines()[-1])["message"]


@pytest.mark.parametrize("arch", ["cpu", *(it for it in GPUS if ":" not in it)])
@pytest.mark.parametrize(("name", "launches"), [("package", 12), ("objects", 8), ("idioms", 4)])
def test_a_script_replays(recording, name, launches, arch):
    printed = compiler.run("replay", recording(name), "--arch", arch, "--tolerance=1e-6", "--drift=1e-6")
    assert printed.count(f" {launches} launches match") == 2


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda it: it.name)
def test_a_stored_recording_replays(folder):
    assert compiler.run("replay", folder, "--tolerance=1e-6", "--drift=1e-6").count("12 launches match") == 2


def test_skipped_kernels_build_and_are_not_compared(recording):
    folder = recording("idioms", "--skip", "index_*")
    compiler.run("check", folder / "recording.qd.py")
    assert "`launch_index_by_tuples`" in refusal(folder)


def test_steps_are_the_calls_of_a_function(recording):
    manifest = json.loads((recording("package", "--step", "step") / "recording.json").read_text())
    assert manifest["steps"] == [[start, start + 2] for start in range(0, 12, 2)]


def test_the_first_launch_and_array_that_differ_are_named(stored):
    edit(stored / "sources" / "toolkit" / "bodies.py", "-speed * config", "speed * config")
    message = refusal(stored)
    assert "from recorded inputs, launch 1 (`launch_fall_2`, in step 0) leaves `stack_speed`[0, 0]" in message
    assert "`stack_height`" in refusal(stored, "--ignore", "*speed")
    assert "matches no array" in refusal(stored, "--only", "velocity")


def test_small_differences_add_up_only_in_a_free_run(stored):
    edit(stored / "recording.qd.py", "GRAVITY=-10.0", "GRAVITY=-10.001")
    assert refusal(stored, "--tolerance=5e-5", "--drift=5e-5").startswith("running freely")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2, "steps": "new"', "has format 2, but this version reads only formats up to 1"),
        ('"launches"', '"lunches"', "missing field `launches`"),
        ("[[0, 2]", "[[3, 2]", "steps are out of order"),
        ('"stack_speed"', '"speed"', "exports no field `speed`"),
        ('"launch_fall_2"', '"rise"', "has no entry `rise`"),
    ],
)
def test_a_damaged_manifest_is_refused(stored, old, new, message):
    edit(stored / "recording.json", old, new)
    assert message in refusal(stored)


def test_patches_that_are_cut_short_are_refused(stored):
    patches = stored / "patches.bin"
    patches.write_bytes(patches.read_bytes()[:1000])
    assert "does not fit its array" in refusal(stored)


def test_a_failure_leaves_the_folder_as_it_was(stored, tmp_path):
    (tmp_path / "idle.py").write_text("print('no kernels')")
    before = sorted(tmp_path.rglob("*"))
    assert "idle.py launched no kernel" in record(tmp_path / "idle.py", stored).stderr
    assert "is in the way" in record(SCRIPTS / "idioms.py", tmp_path).stderr
    assert sorted(tmp_path.rglob("*")) == before
