"""Each of these updates a variable or an array element in one indivisible step, and gives its old value."""

import _qdc
from _qdc import atomic, exchange

from ._decorators import func
from .types import Template

__all__ = [
    "atomic_add", "atomic_sub", "atomic_mul", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_xor",
    "atomic_exchange", "atomic_cas", "volatile_load",
]  # fmt: skip


def _atomic(op: str):
    @func
    def update(x: Template, y):
        return atomic(op, x, y)

    return update


atomic_add, atomic_sub, atomic_mul = _atomic("add"), _atomic("sub"), _atomic("mul")
atomic_min, atomic_max = _atomic("min"), _atomic("max")
atomic_and, atomic_or, atomic_xor = _atomic("and"), _atomic("or"), _atomic("xor")


@func
def atomic_exchange(x: Template, y):
    return exchange(x, None, y)


@func
def atomic_cas(x: Template, expected, desired):
    return exchange(x, expected, desired)


@func
def volatile_load(target: Template):
    """It updates nothing, but goes to memory every time."""
    return _qdc.volatile_load(target)
