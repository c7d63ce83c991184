"""Calls: what crosses the boundary, and what is refused before anything runs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def floats(count=4):
    return np.arange(count, dtype=np.float32)


def read_only(array):
    array.setflags(write=False)
    return array


@pytest.mark.parametrize("count", [0, 1, 37, 1_000_003])
def test_arrays_are_written_in_place(m, count):
    x, y = read_only(floats(count)), floats(count)
    assert m.saxpy(2, x, y) is None
    m.sync()
    assert_array_equal(y, 3 * x)


def test_a_dense_view_is_written_and_its_neighbours_are_not(m):
    whole = np.ones(40, np.float32)
    m.saxpy(1.0, floats(21), whole[3:24])
    assert_array_equal(whole, np.concatenate([np.ones(3), floats(21) + 1, np.ones(16)]))


def test_one_array_can_be_two_arguments(m):
    x = floats()
    m.saxpy(2.0, x, x)
    assert_array_equal(x, 3 * floats())


def test_trailing_axes_are_the_elements(m):
    cloud = floats(24).reshape(2, 4, 3)
    m.scale_points(cloud, (1, 2, 0.5))
    assert_array_equal(cloud, floats(24).reshape(2, 4, 3) * [1, 2, 0.5])
    with pytest.raises(TypeError, match=r"`cloud`.*\[_, _, 3\]"):
        m.scale_points(cloud.reshape(2, 3, 4), (1, 1, 1))


def test_bool_arrays_stay_zero_or_one(m):
    truths = np.array([True, False, True])
    m.negate(truths)
    assert truths.view(np.uint8).tolist() == [0, 1, 0]


UNSUITABLE_ARRAYS = {
    "a NumPy array": lambda: [0.0] * 4,
    "dtype f64": lambda: np.zeros(4),
    "dtype complex64": lambda: np.zeros(4, np.complex64),
    "byte order": lambda: np.zeros(4, np.dtype(np.float32).newbyteorder()),
    "rank 1": lambda: floats().reshape(2, 2),
    "C-contiguous": lambda: floats(8)[::2],
    "read-only": lambda: read_only(floats()),
    "aligned": lambda: np.zeros(17, np.uint8)[1:].view(np.float32),
}


@pytest.mark.parametrize("reason", UNSUITABLE_ARRAYS)
def test_an_unsuitable_array_is_refused_by_name(m, reason):
    y = UNSUITABLE_ARRAYS[reason]()
    before = np.copy(y)
    with pytest.raises(TypeError, match=f"argument `y` of `saxpy` .*{reason}"):
        m.saxpy(1.0, floats(), y)
    assert_array_equal(y, before)


@pytest.mark.parametrize("x", [floats()[::-1], np.broadcast_to(np.float32(1), 4)], ids=["reversed", "broadcast"])
def test_a_strided_input_is_not_misread(m, x):
    with pytest.raises(TypeError, match="`x`.*C-contiguous"):
        m.saxpy(1.0, x, floats())


def test_keywords_bind_by_name(m):
    y = floats()
    m.saxpy(2.0, y=y, x=np.ones(4, np.float32))
    assert_array_equal(y, floats() + 2)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ([1.0], {}, "is missing `double`"),
        ([1.0, 2.0, 3.0], {}, "too many"),
        ([1.0], {"single": 2.0}, "`single` twice"),
        ([1.0, 2.0], {"half": 3.0}, "no parameter `half`"),
    ],
)
def test_arguments_that_do_not_bind_are_refused(m, args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        m.echo_floats(*args, **kwargs)


@pytest.mark.parametrize(("kernel", "sign"), [("echo_signed", "i"), ("echo_unsigned", "u")])
@pytest.mark.parametrize(("end", "outward"), [("min", -1), ("max", 1)])
def test_integers_cross_up_to_their_limits(m, kernel, sign, end, outward):
    echo = getattr(m, kernel)
    limits = {f"{sign}{8 * size}": getattr(np.iinfo(f"{sign}{size}"), end) for size in (1, 2, 4, 8)}
    assert echo(**limits) == tuple(limits.values())
    for name, limit in limits.items():
        with pytest.raises(OverflowError, match=f"`{name}`"):
            echo(**limits | {name: limit + outward})


def test_numbers_convert_where_only_rounding_is_lost(m):
    assert m.echo_floats(0.1, 0.1) == (float(np.float32(0.1)), 0.1)
    assert m.echo_floats(3, np.float32(0.5)) == (3.0, 0.5)
    assert m.echo_floats(-math.inf, np.array(2.0)) == (-math.inf, 2.0)
    assert m.echo_signed(True, np.uint8(2), np.int64(3), np.True_) == (1, 2, 3, 1)
    assert m.echo_truth(np.True_) is True and m.echo_truth(0) is False


@pytest.mark.parametrize("value", ["1", None, 1j, np.complex64(1), np.ones(1)], ids=repr)
def test_what_is_not_a_real_number_is_refused(m, value):
    with pytest.raises(TypeError, match="`double`.*a real number"):
        m.echo_floats(1.0, value)


def test_a_number_is_not_truncated(m):
    with pytest.raises(TypeError, match="`i32`.*an integer"):
        m.echo_signed(0, 0, 1.5, 0)
    with pytest.raises(OverflowError, match="`truth`"):
        m.echo_truth(2)


def test_matrices_cross_by_rows(m):
    rows = [[1, 2, 3], [4, 5, 6]]
    for given in [rows, np.asfortranarray(rows)]:
        assert_array_equal(m.transposed(given), np.array(rows, np.int32).T, strict=True)
    for wrong in [7, rows[0], [[1, 2, 3], [4, 5]], np.transpose(rows)]:
        with pytest.raises(TypeError, match=r"`a`.*\[2, 3\]"):
            m.transposed(wrong)
