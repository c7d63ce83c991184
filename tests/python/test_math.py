"""The numerics library, through compiled kernels: the bounds of docs/floating-point.md and C99's special cases."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import qdc

KERNELS = Path(__file__).with_name("math_kernels.qd.py")
SAMPLES = 10_000
FLOATS = {"f32": np.float32, "f64": np.float64}
# An x87 long double has 11 bits more than f64, which measures an error to a thousandth of an ulp or so.
WIDER = {"f32": np.float64, "f64": np.longdouble}
MODES = {"default": (), "strict": ("--fp", "strict")}


class Sampler:
    """Draws operands of one float type, the same on every run."""

    def __init__(self, dtype):
        self.dtype, self.info, self.random = dtype, np.finfo(dtype), np.random.default_rng(0)

    def uniform(self, low, high):
        return self.random.uniform(low, high, SAMPLES).astype(self.dtype)

    def binades(self, low, high):
        """Either sign, with magnitudes spread evenly over the binades from 2^low to 2^high."""
        return np.copysign(np.exp2(self.random.uniform(low, high, SAMPLES)).astype(self.dtype), self.uniform(-1, 1))

    def anything(self):
        return np.frombuffer(self.random.bytes(SAMPLES * self.info.bits // 8), self.dtype)

    def subnormal(self):
        return self.binades(self.info.minexp - self.info.nmant, self.info.minexp)

    def around(self, values):
        """Each value, or one of its two neighbours."""
        return np.nextafter(values, values * self.random.integers(0, 3, len(values)).astype(self.dtype))

    def special(self):
        info, all_whole = self.info, 2.0**self.info.nmant
        tiny = [0, info.smallest_subnormal, info.smallest_normal, 0.5 - info.epsneg / 2]
        ordinary = [0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5, 2, 2.5, 3]
        huge = [all_whole - 0.5, all_whole + 1, 2 * all_whole, 2.0**64, info.max, np.inf, np.nan]
        magnitudes = np.array(tiny + ordinary + huge, self.dtype)
        return np.concatenate([magnitudes, -magnitudes])


def angles(draw):
    quarter_turn = np.arccos(np.longdouble(0))
    multiples = np.concatenate([np.arange(SAMPLES), np.rint(draw.binades(12, 24))]) * quarter_turn
    # In each format, the float closest to a multiple of pi/2.
    closest = math.ldexp(16367173, 72) if draw.dtype == np.float32 else math.ldexp(6381956970095103, 797)
    yield from [(draw.uniform(-7, 7),), (draw.binades(-12, 30),), (multiples.astype(draw.dtype),)]
    yield (np.array([closest], draw.dtype),)
    # Here the sine is a binade below the reduced angle, which doubles the error of the reduction.
    yield ((multiples + draw.random.uniform(0.5, math.pi / 6, len(multiples))).astype(draw.dtype),)


def sines(draw):
    yield from [(draw.uniform(-1, 1),), (draw.uniform(0.45, 0.55),), (1 - abs(draw.binades(-draw.info.nmant, 0)),)]


def exponents(draw):
    past_zero = (draw.info.nmant - draw.info.minexp + 3) * math.log(2)
    yield from [(draw.uniform(-2, 2),), (draw.binades(-30, 5),), (draw.uniform(-past_zero, past_zero),)]


def positives(draw):
    yield from [(draw.uniform(0, 4),), (1 + draw.binades(-draw.info.nmant, -1),), (abs(draw.subnormal()),)]


def points(draw):
    yield draw.uniform(-1, 1), draw.uniform(-1, 1)
    yield draw.binades(-20, 20), draw.binades(-20, 20)
    yield draw.subnormal(), draw.subnormal()


def powers(draw):
    yield draw.uniform(0, 10), draw.uniform(-10, 10)
    yield draw.uniform(-10, 10), np.rint(draw.uniform(-40, 40))
    # Results over the whole range. The logarithm is at its worst near sqrt(2) and its reciprocal.
    for bases in [draw.uniform(1.35, 1.45), draw.uniform(0.68, 0.74), abs(draw.anything())]:
        yield bases, draw.uniform(draw.info.minexp - draw.info.nmant - 3, draw.info.maxexp + 3) / np.log2(bases)
    for (bases,) in positives(draw):
        yield bases, draw.uniform(-draw.info.maxexp, draw.info.maxexp) / np.log2(bases)


def halves(draw):
    yield from [(draw.uniform(-4, 4),), (draw.around(np.rint(draw.binades(-1, draw.info.nmant + 3)) / 2),)]


def divisions(draw):
    yield draw.uniform(-100, 100), draw.uniform(-10, 10)
    yield draw.subnormal(), draw.subnormal()
    # Quotients that are whole or nearly so, from one digit to more than the format holds.
    for divisors in [draw.uniform(-10, 10), draw.subnormal(), draw.anything()]:
        yield draw.around(divisors * np.rint(draw.binades(0, draw.info.nmant + 3))), divisors


def round_ties_away(x):
    fraction, whole = np.modf(x)
    return np.copysign(abs(whole) + (abs(fraction) >= 0.5), x)


# For each function: its reference, its hard operands, and its bound in ulp.
APPROXIMATE: dict[str, tuple[Callable, Callable, float]] = {
    "sin": (np.sin, angles, 2.0),
    "cos": (np.cos, angles, 2.0),
    "tan": (np.tan, angles, 3.0),
    "asin": (np.arcsin, sines, 2.5),
    "acos": (np.arccos, sines, 1.5),
    "atan2": (np.arctan2, points, 2.5),
    "exp": (np.exp, exponents, 1.5),
    "tanh": (np.tanh, exponents, 2.0),
    "log": (np.log, positives, 1.5),
    "log2": (np.log2, positives, 3.0),
    "sqrt": (np.sqrt, positives, 0.5),
    "pow": (np.power, powers, 2.0),
    "rsqrt": (lambda x: 1 / np.sqrt(x), positives, 1.5),
}
EXACT = {
    "floor": (np.floor, halves),
    "ceil": (np.ceil, halves),
    "round": (round_ties_away, halves),
    "rem": (np.fmod, divisions),
    "floor_mod": (np.mod, divisions),
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_float = pytest.mark.parametrize("type_name", FLOATS)


@pytest.fixture(params=MODES)
def kernels(request, device):
    if device.arch != "metal":
        return device.load(KERNELS, *MODES[request.param])
    if request.node.callspec.params["type_name"] == "f64":
        pytest.skip("Metal has no f64")
    exports = re.findall(r"\b\w+_(?:f32|[iu]\d+)\b", KERNELS.read_text())
    return device.load(KERNELS, *MODES[request.param], "-D", f"math_kernels.__all__={exports}")


@pytest.fixture
def excused(device):
    """`excused(*columns)` marks the rows where a subnormal may arise, if the device may flush those to zero."""

    def mark(operand, *columns):
        info = np.finfo(operand.dtype)
        magnitudes = abs(np.array([operand, *columns]))
        is_tiny = (magnitudes > 0) & (magnitudes < info.smallest_normal / info.eps)
        return is_tiny.any(axis=0) & (device.arch in ("vulkan", "metal"))

    return mark


def operands_for(hard_cases, type_name):
    """The hard cases, random bit patterns and every pairing of special values, shuffled so that lanes diverge."""
    draw = Sampler(FLOATS[type_name])
    groups = list(hard_cases(draw))
    arity = len(groups[0])
    groups.append([draw.anything() for _ in range(arity)])
    groups.append([axis.ravel() for axis in np.meshgrid(*[draw.special()] * arity)])
    columns = [np.concatenate(column) for column in zip(*groups, strict=True)]
    order = draw.random.permutation(len(columns[0]))
    # C99 leaves signalling NaNs undefined.
    return [np.where(np.isnan(column), draw.dtype(np.nan), column)[order] for column in columns]


def run(kernels, name, type_name, operands):
    out = np.empty_like(operands[0])
    getattr(kernels, f"{name}_{type_name}")(*operands, out)
    return out


def widen(operands, type_name):
    if np.finfo(WIDER[type_name]).nmant <= np.finfo(FLOATS[type_name]).nmant:
        pytest.skip("this platform's long double is no wider than f64")
    return [column.astype(WIDER[type_name]) for column in operands]


def identical(actual, expected):
    """Tells zeros apart by sign, and NaNs not at all."""
    same_number = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return same_number | (np.isnan(actual) & np.isnan(expected))


def ulp_errors(actual, exact):
    """In units of the spacing at the exact value. A wrong sign, NaN, zero or infinity is an infinite error."""
    info = np.finfo(actual.dtype)
    # An overflow counts as the first power of two past the range.
    overflow = np.ldexp(exact.dtype.type(1), info.maxexp)
    near, clipped = np.clip(actual.astype(exact.dtype), -overflow, overflow), np.clip(exact, -overflow, overflow)
    binade = np.clip(np.frexp(clipped)[1] - 1, info.minexp, info.maxexp - 1)
    errors = np.ldexp(abs(near - clipped), info.nmant - binade)
    measurable = np.isfinite(exact) & (exact != 0) & ~np.isnan(actual) & (np.signbit(actual) == np.signbit(exact))
    return np.where(measurable, errors, np.where(identical(actual, exact), 0, np.inf))


def assert_all(passed, operands, actual, expected):
    failures = [
        f"{[column[i].item() for column in operands]} gave {actual[i]!r}, not {expected[i]!r}"
        for i in np.flatnonzero(~passed)[:5]
    ]
    assert not failures, f"{np.count_nonzero(~passed)} of {len(passed)} are wrong:\n" + "\n".join(failures)


@each_float
@pytest.mark.parametrize("name", APPROXIMATE)
def test_error_is_within_the_documented_bound(kernels, excused, name, type_name):
    reference, hard_cases, bound = APPROXIMATE[name]
    operands = operands_for(hard_cases, type_name)
    actual, exact = run(kernels, name, type_name, operands), reference(*widen(operands, type_name))
    assert_all((ulp_errors(actual, exact) <= bound) | excused(*operands, exact), operands, actual, exact)


@each_float
@pytest.mark.parametrize("name", EXACT)
def test_result_is_exact(kernels, excused, name, type_name):
    reference, hard_cases = EXACT[name]
    operands = operands_for(hard_cases, type_name)
    actual, expected = run(kernels, name, type_name, operands), reference(*operands)
    assert_all(identical(actual, expected) | excused(*operands, expected), operands, actual, expected)


@each_float
def test_floor_division_is_exact_while_the_format_holds_the_quotient(kernels, excused, type_name):
    operands = operands_for(divisions, type_name)
    # In the operands' own type, NumPy can be off by one once the quotient nears the format's precision.
    actual, exact = run(kernels, "floor_div", type_name, operands), np.floor_divide(*widen(operands, type_name))
    bound = np.where(abs(exact) <= 2.0 ** (np.finfo(actual.dtype).nmant + 1), 0, 1.5)
    assert_all((ulp_errors(actual, exact) <= bound) | excused(*operands), operands, actual, exact)


@each_float
@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("cos", [0], 1),
        ("exp", [0], 1),
        ("exp", [-1000], 0),
        ("exp", [1000], math.inf),
        ("tanh", [-math.inf], -1),
        ("asin", [1], math.pi / 2),
        ("acos", [0], math.pi / 2),
        ("acos", [-1], math.pi),
        ("atan2", [0.0, -0.0], math.pi),
        ("atan2", [-1, 0], -math.pi / 2),
        ("atan2", [math.inf, math.inf], math.pi / 4),
        ("atan2", [math.inf, -math.inf], 3 * math.pi / 4),
        ("pow", [7, 0], 1),
        ("pow", [math.nan, 0], 1),
        ("pow", [1, math.nan], 1),
        ("pow", [-1, math.inf], 1),
        ("pow", [-1, 1001], -1),
        ("rsqrt", [4], 0.5),
    ],
)
def test_landmark_is_correctly_rounded(kernels, name, operands, expected, type_name):
    dtype = FLOATS[type_name]
    assert run(kernels, name, type_name, [np.array([operand], dtype) for operand in operands])[0] == dtype(expected)


@each_float
def test_whole_powers_of_two_are_exact(kernels, excused, type_name):
    info = np.finfo(FLOATS[type_name])
    n = np.arange(info.minexp - info.nmant, info.maxexp + 1)
    operands = [np.full(len(n), 2, info.dtype), n.astype(info.dtype)]
    actual, expected = run(kernels, "pow", type_name, operands), np.ldexp(info.dtype.type(1), n)
    assert_all((actual == expected) | excused(expected), operands, actual, expected)


@each_float
@pytest.mark.parametrize("name", APPROXIMATE)
def test_strict_mode_gives_the_bits_of_the_baseline_level(build, level, monkeypatch, name, type_name):
    bundle, operands = build(KERNELS, *MODES["strict"]), operands_for(APPROXIMATE[name][1], type_name)
    actual = run(qdc.load(bundle), name, type_name, operands)
    monkeypatch.setenv("QDC_CPU_LEVEL", "sse2")
    expected = run(qdc.load(bundle), name, type_name, operands)
    assert_all(identical(actual, expected), operands, actual, expected)


def integer_power(base, exponent, bits):
    if exponent >= 0:
        return pow(base, exponent, 2**bits)
    return base ** (exponent % 2) if abs(base) == 1 else 0


@pytest.mark.parametrize("type_name", [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)])
def test_integers_follow_python_and_wrap(kernels, type_name):
    bits = int(type_name[1:])
    dtype = np.dtype(f"{type_name[0]}{bits // 8}")

    def wrap(values):
        return np.array([value % 2**bits for value in values], f"u{bits // 8}").view(dtype)

    edges = wrap([*range(-8, 9), bits - 1, bits, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2 ** (bits - 1) + 1])
    values = np.concatenate([edges, np.frombuffer(np.random.default_rng(0).bytes(32 * dtype.itemsize), dtype)])
    x, y = (axis.ravel() for axis in np.meshgrid(values, values))
    out = np.empty((3, len(x)), dtype)
    getattr(kernels, f"integer_{type_name}")(x, y, out)

    pairs = list(zip(x.tolist(), y.tolist(), strict=True))
    # A divisor of zero counts as one.
    quotients, remainders = wrap(a // (b or 1) for a, b in pairs), wrap(a % (b or 1) for a, b in pairs)
    wrapped_powers = wrap(integer_power(a, b, bits) for a, b in pairs)
    for actual, expected in zip(out, [quotients, remainders, wrapped_powers], strict=True):
        assert_all(actual == expected, [x, y], actual, expected)
