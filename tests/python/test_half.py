"""`f16` against NumPy: every value, and every boundary between two, on each device and on the interpreter."""

from pathlib import Path

import check
import compiler
import interpreted
import numpy as np
import pytest
import qdc
from test_math import assert_all, identical, ulp_errors

FLOATS, DOUBLES = (check.ROOT / f"cases/language/half_{name}.qd.py" for name in ("floats", "defaults"))
KERNELS = Path(__file__).with_name("half_kernels.qd.py")
HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)
OTHERS = np.random.default_rng(0).permutation(HALVES)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def boundaries(dtype):
    """Each `f16` and each tie between two, the neighbours of those, and random bit patterns."""
    steps = np.append(HALVES[:0x7C00].astype(dtype), dtype(2**16))
    marks = np.concatenate([steps, (steps[1:] + steps[:-1]) / 2, [dtype(np.inf)]])
    near = np.concatenate([marks, np.nextafter(marks, dtype(0)), np.nextafter(marks, dtype(np.inf))])
    # The payload of this NaN is all in bits that an `f16` lacks.
    faint_nan = (marks[-1:].view(f"u{marks.itemsize}") + 1).view(dtype)
    anything = np.frombuffer(np.random.default_rng(0).bytes(2**16), dtype)
    return np.concatenate([near, -near, faint_nan, anything])


# For each kernel: its module, its operands and its result's type.
CASTS = {
    "from_float32": (FLOATS, boundaries(np.float32), np.float16),
    "from_float64": (DOUBLES, boundaries(np.float64), np.float16),
    "from_int32": (FLOATS, np.int32([*range(-66000, 66000), 2**24 + 1, 2**31 - 1]), np.float16),
    "from_uint64": (FLOATS, np.uint64([*range(66000), 2**32, 2**32 + 1, 2**63]), np.float16),
    "to_float32": (FLOATS, HALVES, np.float32),
    "to_float64": (DOUBLES, HALVES, np.float64),
    "to_int32": (FLOATS, HALVES[np.isfinite(HALVES)], np.int32),
    "to_bool": (FLOATS, HALVES, np.bool_),
}


def assert_casts(load, name):
    source, operands, dtype = CASTS[name]
    actual, expected = np.zeros(len(operands), dtype), operands.astype(dtype)
    getattr(load(source), name)(operands, actual)
    assert_all(identical(actual, expected), [operands], actual, expected)


@pytest.mark.parametrize("name", CASTS)
def test_cast_is_correctly_rounded(device, name):
    if device.arch == "metal" and CASTS[name][0] == DOUBLES:
        pytest.skip("Metal has no f64")
    assert_casts(device.load, name)


@pytest.mark.parametrize("name", CASTS)
def test_interpreted_cast_is_correctly_rounded(build, name):
    assert_casts(lambda source: interpreted.Module(source, build(source)), name)


def test_arithmetic_rounds_after_each_op(device):
    a, b = HALVES, OTHERS
    expected = [a + b, a - b, a * b, a / b, a * b + a, np.sqrt(abs(a)), np.floor(-a), np.where(a < b, a, b), a + 2048]
    actual = np.zeros((len(expected), len(a)), np.float16)
    device.load(FLOATS).arithmetic(a, b, actual)
    for row, wanted in zip(actual, expected, strict=True):
        assert_all(identical(row, wanted), [a, b], row, wanted)


def test_functions_are_within_the_documented_bound(device):
    # C99 leaves signalling NaNs undefined.
    a, b = (np.where(np.isnan(each), np.float16(np.nan), each) for each in (HALVES, OTHERS))
    x, y = a.astype(float), b.astype(float)
    exact = [np.sin(x), np.exp(x), np.log(x), np.arctan2(x, y), x**y]
    actual = np.zeros((len(exact), len(a)), np.float16)
    device.load(FLOATS).functions(a, b, actual)
    for row, wanted in zip(actual, exact, strict=True):
        assert_all(ulp_errors(row, wanted) <= 0.501, [a, b], row, wanted)


def test_reduction_counts_past_the_last_odd_half(device):
    added, _ = device.load(FLOATS).total(np.ones(4096, np.float16), 0)
    assert added == 4096


def test_exchanges_and_products_are_atomic(device):
    x, found = np.full(202, 1.5, np.float16), np.zeros(202, np.float16)
    device.load(KERNELS).swap(x, found)
    assert (np.sort(found.reshape(-1, 2)) == [-2, 1.5]).all()
    assert x.tolist() == [-2, -1.5, -2, 1, *[-2, 1.5] * 99]


def test_random_takes_every_multiple_of_its_spacing_below_one(device):
    uniform, normal = np.zeros((2, 2**16), np.float32)
    device.load(KERNELS).draw(uniform, normal)
    assert np.array_equal(np.unique(uniform), np.arange(2048) / 2048)
    assert np.array_equal(normal, normal.astype(np.float16))
    assert abs(normal.mean()) < 0.02 and abs(normal.std() - 1) < 0.02


@pytest.mark.parametrize("value", [0.1, 1 + 2**-11 + 2**-40, 2**-25 + 2**-70, 65519.999999, -65520.0])
def test_host_rounds_an_argument_once(build, value):
    expected = float(np.float16(value))
    assert qdc.load(build(KERNELS)).echo(value) == expected
    assert np.float32(compiler.run("run", build(KERNELS), "echo", f"x={value!r}")) == expected
