"""The operations that reductions and scans combine with."""

from math import inf

from _qdc import apply, cast, dtype_of, scalar_type
from quadrants.types import is_real, is_signed, u1


class Monoid:
    """One of the IR's ops. Each commutes."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, a, b):
        return apply(self.name, a, b)

    def operand(self, value):
        """Truths add up as integers."""
        return cast(value, int) if self.name == "add" and dtype_of(value) == u1 else value

    def identity(self, dtype):
        lowest, highest = _extremes(scalar_type(dtype))
        return dtype({"mul": 1, "and": -1, "min": highest, "max": lowest}.get(self.name, 0))


def _extremes(dtype) -> tuple:
    if is_real(dtype):
        return -inf, inf
    count = 2 ** bits_of(dtype)
    return (-count // 2, count // 2 - 1) if is_signed(dtype) else (0, count - 1)


def bits_of(dtype) -> int:
    return int(str(scalar_type(dtype))[1:])


def is_nonzero(predicate):
    return cast(predicate, bool)


ADD, MUL, MIN, MAX = Monoid("add"), Monoid("mul"), Monoid("min"), Monoid("max")
AND, OR, XOR = Monoid("and"), Monoid("or"), Monoid("xor")
