"""Random numbers from a counter, enciphered by Threefry-2x32 (Salmon, Moraes, Dror and Shaw, 2011).

Invariant: a draw depends only on the seed, the epoch, the indices of the parallel loop, and how many draws its
iteration has made. So no thread, lane or device changes it. The epoch advances after each parallel loop that can draw,
and after each draw outside one.
"""

from math import tau

from _qdc import iteration_state, numeric, random_seed, scalar_type, static

from ._arrays import field
from ._decorators import func
from ._ops import cast, cos, log, sqrt
from ._scalars import f16, f32, f64, i64, u1, u32, u64
from .types import Template, is_real

# The fewest that pass TestU01's BigCrush, by the paper.
ROUNDS = 13
ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
KEY_PARITY = 0x1BD11BDA
# 2^64 over the golden ratio, whose multiples lie far apart: each seed starts at its own distant epoch.
SEED_STRIDE = 0x9E3779B97F4A7C15

_epoch = field(u64, shape=())


def random(dtype=float):
    """A real in [0, 1), or an integer with all its bits random."""
    t = scalar_type(dtype)
    low, high = _draw()
    if t in (f16, f32):
        return _fraction(low, t)
    if t == f64:
        return _fraction(_joined(low, high), f64)
    return cast(_joined(low, high) if t in (i64, u64) else low & u32(1) if t == u1 else low, t)


def randn(dt=None):
    """A standard normal, by the Box-Muller transform."""
    t = scalar_type(float if dt is None else dt)
    if not is_real(t):
        raise TypeError(f"`qd.randn` gives a real, and not `{t}`")
    if t == f16:
        return cast(randn(f32), f16)
    radial, angular = [_fraction(word, f32) for word in _draw()] if t == f32 else [random(t), random(t)]
    return sqrt(-2 * log(1 - radial)) * cos(t(tau) * angular)


def _fraction(bits, t):
    """Takes only as many of the top bits as `t` holds, so that nothing rounds up to 1."""
    width, digits = {f16: (32, 11), f32: (32, 24), f64: (64, 53)}[t]
    return cast(bits >> (width - digits), t) * t(2.0**-digits)


def _joined(low, high):
    return cast(high, u64) << 32 | cast(low, u64)


@func
def _draw():
    """Two random words."""
    return _next(iteration_state(_stream, _advance_epoch))


@func
def _next(stream: Template):
    words = numeric([u32(0), u32(0)])
    if static(stream is None):
        words = _threefry(_epoch_key(), words)
        _advance_epoch()
    else:
        words = _threefry(stream[:2], stream[2:])
        stream[3] += u32(1)
    return words


def _stream(indices: tuple):
    """An iteration's key, then its counter: the last index and the number of draws.

    The other indices go into the key, which the lanes of a vector then share.
    """
    *outer, last = [cast(index, u32) for index in indices]
    key = _epoch_key()
    for index in outer:
        key = _threefry(key, [index, u32(0)])
    return numeric([*key, last, u32(0)])


@func
def _epoch_key():
    key = _epoch[None] + u64(static(_first_epoch()))
    return numeric([u32(key), u32(key >> 32)])


def _first_epoch() -> int:
    return random_seed() % 2**63 * SEED_STRIDE % 2**64


@func
def _advance_epoch():
    # `+=` would be a 64-bit atomic, which some devices lack.
    _epoch[None] = _epoch[None] + u64(1)


def _threefry(key, counter):
    schedule = [key[0], key[1], key[0] ^ key[1] ^ u32(KEY_PARITY)]
    x, y = counter[0] + schedule[0], counter[1] + schedule[1]
    for step in range(ROUNDS):
        distance = ROTATIONS[step % len(ROTATIONS)]
        x = x + y
        y = (y << distance | y >> (32 - distance)) ^ x
        if step % 4 == 3:
            injection = step // 4 + 1
            x, y = x + schedule[injection % 3], y + (schedule[(injection + 1) % 3] + u32(injection))
    return numeric([x, y])
