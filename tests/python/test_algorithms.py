"""`qd.algorithms` against NumPy, on no items, on one chunk and on many, within the scratch that each asks for."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).with_name("algorithm_kernels.qd.py")
COUNTS = [0, 1, 256, 257, 40_001]
# What lies past each array's live part, and must stay there.
GUARD = 77
REDUCE, SELECT, REDUCE_BY_KEY, SORT = range(4)


@pytest.fixture
def m(device):
    return device.load(SOURCE)


def guarded(live, dtype=None):
    live = np.asarray(live, dtype)
    return np.concatenate([live, np.full((3, *live.shape[1:]), GUARD, live.dtype)])


def assert_holds(array, live):
    np.testing.assert_array_equal(array[: len(live)], live)
    assert (array[len(live) :] == GUARD).all()


def blank(n, dtype):
    return np.full(n + 3, GUARD, dtype)


@contextmanager
def scratch_for(m, kind, n, dtype=np.uint32):
    slots = m.slots(n)[kind]
    scratch = blank(slots, dtype)
    yield scratch
    assert (scratch[slots:] == GUARD).all()


def test_scratch_is_sized_as_in_quadrants(m):
    assert [m.slots(n) for n in (0, 256, 257, 1_000_000)] == [
        (1, 1, 1, 1),
        (2, 257, 256, 258),
        (3, 259, 259, 515),
        (3923, 1_003_923, 1_003_923, 1_004_115),
    ]


def test_reduce_and_scan(m):
    for n in COUNTS:
        a = np.random.default_rng(n).integers(-(2**40), 2**40, n) + np.arange(n) * 2**30
        total, peaks = blank(1, np.int64), blank(n, np.int64)
        with scratch_for(m, REDUCE, n, np.uint64) as scratch:
            m.total_and_peaks(guarded(a), total, peaks, scratch, n)
        assert_holds(total, [a.sum()])
        assert_holds(peaks, np.maximum.accumulate(np.insert(a, 0, -(2**63)))[:n])


def test_select(m):
    for n in COUNTS:
        a = np.random.default_rng(n).random((n, 2), np.float32)
        flags, out, kept = guarded(a[:, 0] < 0.4, np.int32), np.full((n + 3, 2), GUARD, np.float32), blank(1, np.int32)
        with scratch_for(m, SELECT, n) as scratch:
            m.select(guarded(a), flags, out, kept, scratch, n)
        assert_holds(out, a[a[:, 0] < 0.4])
        assert_holds(kept, [flags[:n].sum()])


def test_reduce_by_key(m):
    for n in COUNTS:
        random = np.random.default_rng(n)
        # Runs of one, and runs that span chunks. Keys come round again.
        is_head = random.random(n) < np.where(np.arange(n) < 2000, 0.3, 0.0002)
        is_head[:1] = True
        keys, values = is_head.cumsum(dtype=np.int32) % 5, random.integers(-9, 9, n).astype(np.float32)
        outs = blank(n, np.int32), blank(n, np.float32), blank(1, np.int32)
        with scratch_for(m, REDUCE_BY_KEY, n) as scratch:
            m.sum_runs(guarded(keys), guarded(values), *outs, scratch, n)
        sums = np.bincount(is_head.cumsum() - 1, values)
        for out, live in zip(outs, [keys[is_head], sums, [is_head.sum()]], strict=True):
            assert_holds(out, live)


def test_sort_is_stable_and_puts_nan_last(m):
    for n in COUNTS:
        choices = np.r_[np.random.default_rng(0).normal(size=3000) * 1e3, np.inf, -np.inf, np.nan, -np.nan]
        live = np.random.default_rng(n).choice(choices, n).astype(np.float32)
        arrays = guarded(live), blank(n, np.float32), guarded(np.arange(n)), blank(n, np.int64)
        with scratch_for(m, SORT, n) as scratch:
            m.sort_reals(*arrays, scratch, np.array(n, np.int32))
        assert_holds(arrays[0], np.sort(live))
        assert_holds(arrays[2], np.argsort(live, kind="stable"))


def test_sort_looks_only_below_end_bit(m):
    live = np.random.default_rng(0).integers(0, 2**63, 1000, np.uint64)
    keys = guarded(live)
    count = np.array(len(live), np.int32)
    with scratch_for(m, SORT, len(live)) as scratch:
        m.sort_low_bits(keys, np.zeros_like(keys), scratch, count)
    assert_holds(keys, live[np.argsort(live % 2**16, kind="stable")])
