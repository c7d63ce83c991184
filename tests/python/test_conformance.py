"""The conformance corpus, judged by its own comparison: on every device, and on the reference interpreter."""

import os
import sys
from pathlib import Path

import check
import pytest

PATTERNS = ["core/*", "language/*", "linalg/*", "faults/*", "meta/*", "autodiff/*", "graph/*"]
TIMEOUT_S = 300

CASES = [case for pattern in PATTERNS for case in sorted(check.ROOT.glob(f"cases/{pattern}{check.SUFFIX}"))]
REFUSALS = sorted(check.ROOT.glob(f"errors/*{check.SUFFIX}"))
# The first stage at which a case fails says whose fault it is: the front end's, a pass's, or else the back end's.
STAGES = {"unoptimized": (), "lanes": ("--stage", "lanes")}


def needs(case):
    return getattr(check.import_file("driver", check.beside(case, ".py")), "NEEDS", ())


SMALL_CASES = [case for case in CASES if "huge" not in needs(case)]
PROBED_CASES = [
    case
    for case in CASES
    if check.label(case) in {"language/routine_control", "autodiff/tape_rollout", "graph/checkpoints"}
]


@pytest.fixture
def assert_passes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(check.ROOT), prepend=os.pathsep)

    def run(case, bundle, *engine):
        command = [sys.executable, Path(__file__).with_name("run_case.py"), case, bundle, *engine]
        status, stderr = check.spawn(command, TIMEOUT_S)
        if status != 0:
            pytest.fail(f"ended with status {status}\n{stderr}", pytrace=False)

    return run


@pytest.mark.parametrize("case", CASES, ids=check.label)
def test_native(assert_passes, case, device):
    if device.arch == "metal" and "f64" in needs(case):
        pytest.skip("Metal has no f64")
    assert_passes(case, device.build(case), device.arch)


@pytest.mark.parametrize("flag", ["--coverage", "--debug-info", "--deterministic"])
@pytest.mark.parametrize("case", PROBED_CASES, ids=check.label)
def test_native_with_an_option_that_changes_no_meaning(assert_passes, build, case, flag, monkeypatch):
    monkeypatch.setenv("QDC_COVERAGE", os.devnull)
    assert_passes(case, build(case, flag), "cpu")


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("case", SMALL_CASES, ids=check.label)
def test_interpreted(assert_passes, build, monkeypatch, case, stage):
    bundle = build(case)
    monkeypatch.setenv("QDC_ALWAYS_VECTORIZE", "1")
    assert_passes(case, bundle, "interpreted", *STAGES[stage])


@pytest.mark.parametrize("case", REFUSALS, ids=check.label)
def test_refused(case, tmp_path):
    state, why = check.run_refusal(case, TIMEOUT_S, tmp_path)
    if state != "pass":
        pytest.fail(why, pytrace=False)
