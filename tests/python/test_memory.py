"""Arguments that the conformance corpus cannot pass: views that overlap in part, and arrays past 2^32 scalars."""

import mmap
from pathlib import Path

import numpy as np
import pytest
import qdc

KERNELS = Path(__file__).with_name("memory_kernels.qd.py")
# Enough for every thread to have some, and for a lost update to show.
INDEX = np.arange(60_003, dtype=np.int32)


@pytest.fixture
def kernels(device):
    return device.load(KERNELS)


def overlapping(memory, offset):
    """Two views of one length, the second `offset` on from the first."""
    views = memory[: len(memory) - abs(offset)], memory[abs(offset) :]
    return views if offset > 0 else views[::-1]


@pytest.mark.parametrize("offset", [1, -1, 5, 30_001])
def test_updates_through_overlapping_views_all_count(kernels, offset):
    actual, expected = INDEX.copy(), INDEX.copy()
    kernels.add_to_both(*overlapping(actual, offset))
    a, b = overlapping(expected, offset)
    a += 1
    b += INDEX[: len(b)]
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("position", [0, len(INDEX) - 1])
def test_a_total_may_be_an_element_of_another_argument(kernels, position):
    actual = np.zeros_like(INDEX)
    kernels.add_and_total(actual, actual[position, ...])
    assert np.array_equal(actual, 1 + (position == INDEX) * INDEX.sum())


@pytest.mark.parametrize("offset", [1, -1, 3])
def test_a_serial_loop_sees_its_own_stores(kernels, offset):
    actual, expected = INDEX[:99].copy(), INDEX[:99].copy()
    kernels.shift(*overlapping(actual, offset))
    a, b = overlapping(expected, offset)
    for i in range(len(a)):
        b[i] = a[i] + a[1]
    assert np.array_equal(actual, expected)


def test_a_view_may_have_another_dtype(kernels):
    a = INDEX.copy()
    kernels.as_reals(a, a.view(np.float32))
    assert np.array_equal(a, np.float32(INDEX + 1).view(np.int32) + 1)


def test_a_view_may_have_another_width_and_rank(kernels):
    a = INDEX.copy()
    kernels.as_bytes(a, a.view(np.uint8).reshape(-1, 4))
    total = (INDEX & ~0xFF00 | 0x700) + INDEX
    assert np.array_equal(a, total | (total & 0xFF00) << 16)


def test_a_view_may_have_another_element(kernels):
    a, before = INDEX.copy(), INDEX.reshape(-1, 3)
    kernels.as_vectors(a, a.reshape(-1, 3))
    after = before + [0, 5, 0]
    assert np.array_equal(a.reshape(-1, 3), after + before + after[:, [1, 2, 0]])


def test_a_field_may_be_an_argument(kernels):
    kernels.as_field(kernels.state)
    index = INDEX[:1003]
    assert np.array_equal(kernels.state.to_numpy(), (index + 1) * 2 + 1 + index[::-1])


def sparse(shape, dtype):
    """Zeros that take memory only where they are touched."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000)
    return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | no_reserve), dtype).reshape(shape)


def test_an_offset_may_pass_32_bits(build, level):
    kernels, lanes = qdc.load(build(KERNELS)), INDEX[:19]
    x, rows, out = sparse((2**16 + 9, 2**16), np.uint8), lanes * 3641, np.zeros_like(lanes)
    x[rows, lanes] = lanes
    kernels.far_rows(x, rows, out)
    assert np.array_equal(out, lanes + 3) and np.array_equal(x[rows, lanes], out)
    assert np.array_equal(x[-2, :19], lanes)

    x, places = sparse((2**29 + 99, 4), np.int32), 2**29 + 9 - lanes * 2**24
    x[places] = 100
    kernels.far_elements(x, places)
    assert (x[places].T == 100 + lanes).all() and (x[-40:-20] == 7).all()
