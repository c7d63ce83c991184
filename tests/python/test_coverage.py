"""`--coverage`: exact counts on every device, as LCOV and as coverage.py's data."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import qdc
import qdc.coverage
from check import QDC

SOURCE = Path(__file__).with_name("counted.qd.py")
NOTES = {
    number: [int(count) for count in note.groups() if count]
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (note := re.search(r"# (\d+)(?:: (\d+) (\d+))?$", line))
}
CALL = "import numpy as np, qdc\n\ndef test():\n    qdc.load({!r}).main(np.arange(37, dtype='i4'), 3)\n"


def run(folder, *command, status=0):
    done = subprocess.run([*map(str, command)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def python(folder, module, *arguments, status=0):
    return run(folder, sys.executable, "-m", module, *arguments, status=status)


def counts(tracefile):
    """For each line that has a note: its count, then those of its branches, over all the records."""
    totals = Counter()
    for key, count in re.findall(r"(?m)^(?:DA|BRDA):(.*),(\d+)$", tracefile.read_text()):
        totals[key] += int(count)
    return {line: [count for key, count in totals.items() if key.split(",")[0] == str(line)] for line in NOTES}


def assert_reports_what_the_notes_say(folder, branch=True):
    python(folder, "coverage", "json", "--include", SOURCE)
    (report,) = json.loads((folder / "coverage.json").read_text())["files"].values()
    assert report["missing_lines"] == [line for line, note in NOTES.items() if note[0] == 0]
    if branch:
        for key, is_taken in [("executed_branches", True), ("missing_branches", False)]:
            expected = [line for line, note in NOTES.items() for way in note[1:] if (way > 0) == is_taken]
            assert sorted(line for line, _ in report[key]) == expected


@pytest.fixture
def bundle(build):
    return build(SOURCE, "--coverage")


@pytest.fixture
def saved(bundle, tmp_path):
    """A folder in which `qdc run` has made the call."""
    np.save(tmp_path / "x.npy", np.arange(37, dtype="i4"))
    run(tmp_path, QDC, "run", bundle, "main", "x=x.npy", "times=3")
    return tmp_path


def test_counts_are_exact_and_change_no_result(device, tmp_path, monkeypatch):
    if device.arch == "metal":
        pytest.skip("Metal has no 64-bit atomics")
    monkeypatch.setenv("QDC_COVERAGE", str(tmp_path / "counts.info"))
    counted, plain = np.arange(37, dtype="i4"), np.arange(37, dtype="i4")
    device.load(SOURCE, "--coverage").main(counted, 3)
    device.load(SOURCE).main(plain, 3)
    qdc.coverage.save()
    qdc.coverage.save()
    assert counts(tmp_path / "counts.info") == NOTES
    assert counted.tolist() == plain.tolist()


def test_threads_lose_no_count_and_saves_add_up(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("QDC_COVERAGE", str(tmp_path / "counts.info"))
    module = qdc.load(bundle, threads=4)
    for _ in range(2):
        module.main(np.zeros(500_000, "i4"), 0)
        qdc.coverage.save()
    found = counts(tmp_path / "counts.info")
    assert {found[line][0] for line, note in NOTES.items() if note[0] == 37} == {1_000_000}
    assert found[6] == NOTES[6]


def test_genhtml_reads_what_several_runs_saved(bundle, saved):
    run(saved, QDC, "run", bundle, "main", "x=x.npy", "times=3")
    assert counts(saved / "qdc.lcov") == {line: [2 * count for count in note] for line, note in NOTES.items()}
    ways = [way for note in NOTES.values() for way in note[1:]]
    summary = run(saved, "genhtml", "--branch-coverage", "--output-directory=html", "qdc.lcov")
    assert f"({np.count_nonzero(ways)} of {len(ways)} branches)" in summary


def test_coverage_py_combines_and_reports_a_converted_tracefile(saved):
    python(saved, "qdc.coverage", "--branch")
    python(saved, "coverage", "combine")
    assert_reports_what_the_notes_say(saved)
    assert re.search(r"counted\.qd\.py +\d+ +7 +26 ", python(saved, "coverage", "report"))
    python(saved, "coverage", "html")
    (page,) = (saved / "htmlcov").glob("*counted*.html")
    assert page.read_text().count('<p class="mis show_mis">') == 7


@pytest.mark.parametrize("options", [[], ["--branch", "--parallel-mode"]], ids=["lines", "parallel-branches"])
def test_coverage_run_measures_kernels_too(bundle, tmp_path, options):
    (tmp_path / "script.py").write_text(CALL.format(str(bundle)) + "test()\n")
    python(tmp_path, "coverage", "run", *options, "script.py")
    if options:
        python(tmp_path, "coverage", "combine")
    assert_reports_what_the_notes_say(tmp_path, branch=bool(options))


@pytest.mark.parametrize("workers", [0, 1])
def test_pytest_cov_reports_kernels(bundle, tmp_path, workers):
    (tmp_path / "test_it.py").write_text(CALL.format(str(bundle)))
    report = python(tmp_path, "pytest", "-p", "qdc.coverage", "--cov", "--cov-branch", f"--numprocesses={workers}")
    assert re.search(r"counted\.qd\.py +\d+ +7 +26 ", report)
    assert_reports_what_the_notes_say(tmp_path)


def test_what_cannot_be_counted_or_saved_is_refused(bundle, saved, monkeypatch):
    call = ["main", "x=x.npy", "times=3"]
    assert "needs a device" in run(saved, QDC, "run", SOURCE, *call, "--coverage", "--arch=interp", status=1)
    assert "Metal lacks" in run(saved, QDC, "build", SOURCE, "--coverage", "--target=metal", status=1)
    assert "only one" in run(saved, QDC, "gradcheck", SOURCE, *call, "--coverage", status=2)
    assert "missing.lcov" in python(saved, "qdc.coverage", "missing.lcov", status=1)
    monkeypatch.setenv("QDC_COVERAGE", os.path.join("no", "such", "folder"))
    assert "cannot save coverage" in run(saved, QDC, "run", bundle, *call, status=1)


def test_an_ordinary_bundle_saves_nothing(build, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(37, dtype="i4"))
    run(tmp_path, QDC, "run", build(SOURCE), "main", "x=x.npy", "times=3")
    assert not (tmp_path / "qdc.lcov").exists()


def test_a_module_saves_when_it_is_dropped(tmp_path):
    """`qdc run` does not get as far as saving a call that fails."""
    (tmp_path / "fails.qd.py").write_text("import quadrants as qd\n@qd.kernel\ndef k(n: int):\n    assert n\n")
    run(tmp_path, QDC, "run", "fails.qd.py", "k", "n=0", "--debug", "--coverage", status=1)
    record = [f"SF:{tmp_path.resolve() / 'fails.qd.py'}", "DA:1,1", "DA:2,1", "DA:3,1", "DA:4,1", "end_of_record"]
    assert (tmp_path / "qdc.lcov").read_text().splitlines() == record
