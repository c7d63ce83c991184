"""Loops with more running totals than any CPU has registers, which take their steps in groups."""

from pathlib import Path

import compiler
import numpy as np
import pytest
import qdc
from numpy.lib.stride_tricks import sliding_window_view

KERNELS = Path(__file__).with_name("total_kernels.qd.py")
TOTALS = 34


def test_the_steps_are_grouped():
    assert " pin " in compiler.run("build", KERNELS, "--target", "cpu:native", "--emit", "lanes")


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32"])
def test_each_step_is_taken_once(build, level, dtype):
    kernel = getattr(qdc.load(build(KERNELS), "cpu"), dtype)
    x = np.random.default_rng(0).integers(0, 4, (11, 70)).astype(dtype)
    for steps in range(len(x) + 1):
        windows = sliding_window_view(x[:steps].sum(axis=0), TOTALS)
        is_odd = (x[:steps, : len(windows)] > 1).sum(axis=0) % 2
        sums = np.zeros(windows.shape, dtype)
        kernel(x, steps, sums)
        np.testing.assert_array_equal(sums, windows + is_odd[:, None])
