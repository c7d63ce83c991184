"""Where a CPU must not copy the matrices of an iteration, as it does in the corpus's `own_matrices`."""

import check
import numpy as np
import pytest
import qdc

KERNELS = check.ROOT / "cases/language/own_matrices.qd.py"


@pytest.fixture
def kernels(build, level):
    return qdc.load(build(KERNELS), "cpu")


def numbers(*shape):
    return np.random.default_rng(shape).integers(-9, 9, shape, np.int32)


@pytest.mark.parametrize("size", [0, 1, 20, 26, 31, 45, 70, 150])
def test_matrices_of_any_size(kernels, size):
    a, b, c = numbers(35, size, size + 1), numbers(35, size + 1, size), numbers(35, size, size)
    kernels.multiply(a, b, c, 0, len(a))
    assert np.array_equal(c, a @ b)


def test_a_result_that_is_also_a_factor_is_read_as_it_changes(kernels):
    actual, expected, b = numbers(35, 4, 4), numbers(35, 4, 4), numbers(35, 4, 5)
    kernels.multiply(actual, b, actual, 0, len(b))
    for i, j in np.ndindex(4, 4):
        expected[:, i, j] = (expected[:, i] * b[:, :, j]).sum(axis=1)
    assert np.array_equal(actual, expected)
