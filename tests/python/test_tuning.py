"""`qd.perf_dispatch` and the profiler. No test depends on which implementation is the fastest."""

import json
import subprocess
from pathlib import Path

import compiler
import numpy as np
import pytest
from check import QDC

SOURCE = Path(__file__).with_name("tuned.qd.py")
NAMES = {1: "slow", 2: "quick", 3: "when_odd"}
EVEN, ODD = np.zeros(2, "i4"), np.zeros(1, "i4")


def runs(function, array, count):
    return [NAMES[function(array)] for _ in range(count)]


def winners(module):
    return {len(words): words[2] for words in map(str.split, module.choices().splitlines()[1:])}


def test_the_compatible_ones_take_turns_for_each_geometry_and_then_one_stays(device):
    module = device.load(SOURCE)
    assert runs(module.which, EVEN, 4) == ["slow", "quick"] * 2
    assert runs(module.which, ODD, 6) == ["slow", "quick", "when_odd"] * 2
    assert runs(module.which, EVEN, 5) == [winners(module)[4]] * 5
    assert runs(module.which, ODD, 5) == [winners(module)[5]] * 5
    assert runs(module.which, np.zeros(4, "i4"), 2) == ["slow", "quick"]


def test_a_contest_is_held_again_after_a_count_of_calls(device):
    module = device.load(SOURCE)
    for _ in range(2):
        assert runs(module.often, ODD, 2) == ["slow", "quick"]
        assert runs(module.often, ODD, 3) == [winners(module)[4]] * 3


@pytest.mark.parametrize("saved_as", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")])
def test_choices_that_are_restored_need_no_contest(device, saved_as):
    first, second = device.load(SOURCE), device.load(SOURCE)
    runs(first.which, EVEN, 4)
    header, line = first.choices().splitlines()
    chosen = f"{header}\n{line.rsplit(maxsplit=2)[0]} slow quick\n"
    second.restore_choices(saved_as(chosen + "gone 0 one other\nwhich 1 renamed quick\n"))
    assert runs(second.which, EVEN, 4) == ["slow"] * 4
    assert second.choices() == chosen


@pytest.mark.parametrize(("text", "words"), [("", "must start with"), ("qdc choices 1\n\nwhich ?\n", "line 3")])
def test_damaged_choices_are_refused(device, text, words):
    with pytest.raises(ValueError, match=words):
        device.load(SOURCE).restore_choices(text)


def test_the_environment_forces_one_where_that_is_compatible(device, monkeypatch, capfd):
    monkeypatch.setenv("QD_PERFDISPATCH_FORCE", "which:when_odd, often:slw")
    module = device.load(SOURCE)
    assert runs(module.which, ODD, 3) == ["when_odd"] * 3
    assert runs(module.which, EVEN, 2) == runs(module.often, EVEN, 2) == ["slow", "quick"]
    assert "`slw`, which is no implementation of `often`" in capfd.readouterr().err


def test_a_profile_has_each_launch_since_its_start(device):
    module = device.load(SOURCE)
    module.work(ODD, 1)
    module.start_profile()
    module.work(ODD, 3)
    profile = module.stop_profile()
    module.work(ODD, 1)
    [loop] = [task for task in profile.tasks() if task.source == "tuned.qd.py:10"]
    assert loop.launches == 3 and loop.symbol in str(profile)
    events = [it for it in json.loads(profile.chrome_trace())["traceEvents"] if it["name"] == loop.source]
    assert [(it["cat"], it["ph"]) for it in events] == [("work", "X")] * 3
    assert sum(it["dur"] for it in events) == pytest.approx(loop.seconds * 1e6)
    assert events[0]["ts"] + events[0]["dur"] <= events[1]["ts"]
    assert module.stop_profile().tasks() == []


def test_run_prints_a_profile_and_writes_a_trace(tmp_path):
    np.save(tmp_path / "a.npy", ODD)
    trace, call = tmp_path / "trace.json", ("run", SOURCE, "work", f"a={tmp_path}/a.npy", "times=2", "--arch", "cpu")
    done = subprocess.run([QDC, *call, "--profile", "--trace", trace], capture_output=True, text=True, check=True)
    [row] = [row.split() for row in done.stderr.splitlines() if ":10" in row]
    assert row[2] == "2"
    assert [it["name"] for it in json.loads(trace.read_text())["traceEvents"]].count("tuned.qd.py:10") == 2
    with pytest.raises(RuntimeError, match="--profile"):
        compiler.run(*call[:-1], "interp", "--profile")
