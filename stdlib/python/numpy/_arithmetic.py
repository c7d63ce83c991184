"""The operators that scalars and arrays share."""

import math
import operator

import _qdc

from . import _elementwise


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _operator(compute, result: str = "common") -> tuple:
    """The method and its reflection."""

    def apply(a, b):
        if not (_elementwise.is_operand(a) and _elementwise.is_operand(b)):
            return NotImplemented
        # A scalar times a list repeats it.
        if compute is operator.mul and (_repeats(a, b) or _repeats(b, a)):
            return NotImplemented
        return _elementwise.apply(compute, (a, b), result)

    return apply, lambda self, other: apply(other, self)


def _repeats(times, sequence) -> bool:
    return _qdc.is_numeric(times) and isinstance(sequence, (list, tuple))


class Arithmetic:
    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub, "number")
    __mul__, __rmul__ = _operator(operator.mul)
    __truediv__, __rtruediv__ = _operator(_divide, "quotient")
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv, "number")
    __mod__, __rmod__ = _operator(operator.mod, "number")
    __pow__, __rpow__ = _operator(operator.pow, "number")
    __lshift__, __rlshift__ = _operator(operator.lshift, "number")
    __rshift__, __rrshift__ = _operator(operator.rshift, "number")
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(operator.or_)
    __xor__, __rxor__ = _operator(operator.xor)
    __eq__, __ne__ = _operator(operator.eq, "truth")[0], _operator(operator.ne, "truth")[0]
    __lt__, __gt__ = _operator(operator.lt, "truth")
    __le__, __ge__ = _operator(operator.le, "truth")

    def __neg__(self):
        return _elementwise.apply(operator.neg, (self,), "number")

    def __pos__(self):
        return _elementwise.apply(operator.pos, (self,), "number")

    def __abs__(self):
        return _elementwise.apply(abs, (self,))

    def __invert__(self):
        return _elementwise.apply(operator.not_ if self.dtype.kind == "b" else operator.invert, (self,))
