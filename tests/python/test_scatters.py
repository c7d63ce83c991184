"""Loops that add to places of their own choosing, for which each thread of a CPU may have a copy of the array."""

from pathlib import Path

import numpy as np
import pytest
import qdc

KERNELS = Path(__file__).with_name("scatter_kernels.qd.py")
# Enough for every thread to have some, and for a lost update to show.
UPDATES = 200_003


@pytest.fixture(params=[1, 2, 5])
def kernels(request, build, level):
    return qdc.load(build(KERNELS), "cpu", threads=request.param)


def places_among(length):
    return np.random.default_rng(length).integers(0, length, UPDATES, np.int32)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "int16"])
def test_every_update_counts_once_in_call_after_call(kernels, dtype):
    # The longest is not worth copying.
    for length in [3001, 1, 33, 40 * UPDATES, 3001]:
        places, amounts = places_among(length), (np.arange(UPDATES) % 5 - 2).astype(dtype)
        places[::3] = -1
        actual, expected = np.ones(length, dtype), np.ones(length, dtype)
        getattr(kernels, dtype)(places, amounts, actual)
        np.add.at(expected, places[places >= 0], amounts[places >= 0])
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_keep_their_signs(kernels, dtype):
    places, totals = places_among(3) + 1, np.full(5, -0.0, dtype)
    getattr(kernels, dtype)(places, np.array([0, -0.0, 0.0, np.nan], dtype)[places], totals)
    assert np.array_equal(totals, [0, 0, 0, np.nan, 0], equal_nan=True)
    assert list(np.signbit(totals[[0, 1, 2, 4]])) == [True, True, False, True]


@pytest.mark.parametrize("offset", [0, 1, 35])
def test_arrays_that_overlap_lose_no_update(kernels, offset):
    places, actual = places_among(35), np.zeros(35 + offset, np.int32)
    kernels.to_several(places, actual[:35], actual[offset:])
    counts = np.bincount(places)
    assert np.array_equal(actual, np.pad(3 * counts, (0, offset)) - np.pad(counts, (offset, 0)))
    cells = np.arange(35)
    assert np.array_equal(kernels.grid.to_numpy()[cells % 5, cells % 7], np.outer(counts, [1, 0, -2]))


def test_an_update_whose_old_value_is_used_sees_all_the_others(kernels):
    tickets = np.zeros(UPDATES, np.int32)
    places = places_among(2)
    kernels.take_tickets(places, np.zeros(2, np.int32), tickets)
    assert np.array_equal(np.sort(tickets[places == 1]), np.arange(places.sum()))
