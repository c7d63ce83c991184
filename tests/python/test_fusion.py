"""Fusion changes how many tasks run, and no result. `QDC_RANDOM_BATCHES=N` runs more random routines."""

import os

import check
import compiler
import numpy as np
import pytest
import qdc
import random_routines
from test_conformance import SMALL_CASES, assert_passes  # noqa: F401

BATCHES = int(os.environ.get("QDC_RANDOM_BATCHES", 2))
ROUTINES_IN_BATCH = 20
SOLVER = check.ROOT.parents[1] / "bench/workloads/cg.qd.py"
UNFUSED = ("--no-fusion", "--target", "cpu:native")


@pytest.fixture(scope="module", params=range(BATCHES))
def batch(request, tmp_path_factory):
    routines = [random_routines.Routine(request.param * ROUTINES_IN_BATCH + n) for n in range(ROUTINES_IN_BATCH)]
    source = tmp_path_factory.mktemp("random") / "routines.qd.py"
    source.write_text(random_routines.module(routines))
    compiler.run("build", source, "-o", source.with_name("unfused.qdb"), *UNFUSED)
    unfused = qdc.load(source.with_name("unfused.qdb"))
    return source, [(it, starts, it.run(unfused, starts)) for it in routines for starts in it.layouts(12)]


def test_random_routines_on_arrays_that_overlap(batch, device):
    source, calls = batch
    fused = device.load(source)
    for routine, starts, expected in calls:
        assert routine.run(fused, starts) == expected, f"{routine.name} in {source} at {starts}"


def test_the_random_routines_meet_each_kind_of_verdict(batch):
    verdicts = compiler.run("build", batch[0], "--emit", "fusion")
    for words in ("do not overlap", "ranges are equal", "ranges differ", "must wait for"):
        assert words in verdicts


@pytest.mark.parametrize("case", SMALL_CASES, ids=check.label)
def test_the_corpus_passes_unfused_too(assert_passes, case, tmp_path):  # noqa: F811
    compiler.run("build", case, "-o", tmp_path / "unfused.qdb", *UNFUSED)
    assert_passes(case, tmp_path / "unfused.qdb", "cpu")


def test_a_conjugate_gradient_solve_needs_fewer_launches_in_each_iteration(device):
    def solve(*flags):
        module, x = device.load(SOLVER, *flags), np.zeros_like(b)
        module.start_profile()
        iterations = module.solve(x, b, 1e-6)
        launches = sum(task.launches for task in module.stop_profile().tasks())
        residual = 4 * x[1:-1, 1:-1] - x[:-2, 1:-1] - x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:] - b[1:-1, 1:-1]
        assert abs(residual).max() < 1e-4
        return launches // iterations

    b = np.random.default_rng(0).standard_normal((12, 18), np.float32)
    assert (solve("--no-fusion"), solve()) == (8, 5)
