"""The interpreter warns of data races and of the first NaN, and of nothing else."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from check import QDC

SOURCE = Path(__file__).with_name("racy.qd.py")
LINES = ["", *SOURCE.read_text().splitlines()]


def warnings(kernel, folder):
    np.save(folder / "x.npy", np.arange(8, dtype="f4"))
    command = [QDC, "run", SOURCE, kernel, "x=x.npy", "--arch=interp", "--message-format=json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stderr.splitlines()]


def quoted(place):
    return LINES[place["start"]["line"]]


@pytest.mark.parametrize("kernel", ["shift", "pull", "collide", "peek", "no_barrier", "roots", "cancel"])
def test_a_warning_says_what_and_where(kernel, tmp_path):
    first, *others = warnings(kernel, tmp_path)
    assert first["code"] == ("first-nan" if kernel in ("roots", "cancel") else "data-race")
    assert quoted(first["labels"][0]).partition("  # ")[2] == first["message"]
    assert not others


def test_a_race_shows_both_accesses_and_a_nan_its_calls(tmp_path):
    assert "x[i] = left" in quoted(warnings("shift", tmp_path)[0]["labels"][1])
    assert "root(2 - x[i])" in quoted(warnings("roots", tmp_path)[0]["trace"][0])


@pytest.mark.parametrize("kernel", ["barrier", "harmless", "locked", "given_nan"])
def test_there_is_no_false_alarm(kernel, tmp_path):
    assert warnings(kernel, tmp_path) == []
