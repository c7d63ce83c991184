"""Exact changes of scale, which keep squares and fourth powers from overflow and underflow."""

import quadrants as qd
from _qdc import dtype_of, surrogate
from quadrants._library.floats import constants_of, from_exponent_field, to_bits


def epsilon(x, power: int = 1):
    """The spacing of floats just above 1, to some power, in the type of `x`."""
    t = dtype_of(x)
    return t(2.0 ** (-power * constants_of(t).FRACTION_BITS))


def detached(x):
    """`x`, with no derivative."""
    return surrogate(x, 0)


@qd.func
def rescaled(a):
    """`a / scale` and `scale`: a power of two near the largest entry, or NaN if any entry is not finite."""
    t = qd.static(dtype_of(a))
    c = qd.static(constants_of(t))
    # Within these limits the scale and its reciprocal are both normal.
    field = qd.math.clamp(c.SIGNED(to_bits(abs(detached(a)).max()) >> c.FRACTION_BITS), 1, 2 * c.BIAS - 1)
    return a * from_exponent_field(2 * c.BIAS - field, t), from_exponent_field(field, t) + (detached(a) * 0.0).sum()
