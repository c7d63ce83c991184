"""Broadcasting, and the types of results."""

import _qdc

from ._array import ndarray
from ._creation import asarray
from ._types import PYTHON_TYPES, bool_, float64, generic, promote, refuse

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2}


def is_operand(value) -> bool:
    return isinstance(value, (generic, ndarray, int, float, list, tuple))


def common_type(operands: tuple) -> type:
    """A number of Python's own counts only if it is of a higher kind than all the others."""
    weak = [PYTHON_TYPES[type(it)] for it in operands if type(it) in PYTHON_TYPES]
    strong = [asarray(it)._type for it in operands if type(it) not in PYTHON_TYPES]
    rank = max([_RANKS[kind._kind] for kind in strong], default=-1)
    return promote(strong + [kind for kind in weak if _RANKS[kind._kind] > rank])


def common_shape(shapes: list) -> tuple:
    rank = max([len(shape) for shape in shapes])
    axes = zip(*[(1,) * (rank - len(shape)) + shape for shape in shapes], strict=True)
    return tuple([next((extent for extent in axis if extent != 1), 1) for axis in axes])


def apply(compute, operands: tuple, result: str = "common"):
    """`result` says what type to give: the `common` one, that but never a truth (`number`), a `truth`, the `real`
    type that holds it, or that of a `quotient`."""
    for operand in operands:
        _qdc.require_known(operand, "an argument of a NumPy function")
    kind = common_type(operands)
    if result == "number" and kind is bool_:
        refuse("this operation on NumPy's truth values")
    if result == "real" and kind._bits < 32:
        refuse("NumPy's real functions of narrow integers")
    if result in ("real", "quotient") and kind._kind != "f":
        kind = float64
    arrays = [asarray(operand, kind) for operand in operands]
    shape = common_shape([array.shape for array in arrays])
    columns = [array._broadcast(shape) for array in arrays]
    kind = bool_ if result == "truth" else kind
    first, last = columns[0], columns[-1]
    values = [compute(first[at], last[at]) if len(columns) == 2 else compute(first[at]) for at in range(len(first))]
    if kind._kind in "iu" and any(type(value) is float for value in values):
        raise ValueError("NumPy cannot raise an integer to a negative power")
    return ndarray._of([kind._cast(value) for value in values], shape, kind)._or_scalar()
