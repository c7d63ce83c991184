"""The functions that make arrays. Each checks the size before it does any work."""

import math

import _qdc

from . import _types
from ._array import checked_shape, ndarray
from ._types import PYTHON_TYPES, float64, generic, promote, refuse

__all__ = [
    "arange", "array", "asarray", "eye", "full", "identity", "linspace", "ones", "ones_like", "zeros", "zeros_like",
]  # fmt: skip


def _gather(value, leaves: list) -> tuple:
    """Adds the scalars and arrays in nested sequences to `leaves`, and gives the shape of the whole."""
    if not isinstance(value, (list, tuple, range)):
        leaves.append(value)
        return value.shape if isinstance(value, ndarray) else ()
    checked_shape(len(value))
    shapes = [_gather(item, leaves) for item in value]
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError("the rows of an array must have one shape")
    return checked_shape((len(value), *(shapes[0] if shapes else ())))


def _type_of(leaf) -> type:
    if isinstance(leaf, (ndarray, generic)):
        return leaf._type if isinstance(leaf, ndarray) else type(leaf)
    _qdc.require_known(leaf, "an element of a NumPy array")
    return PYTHON_TYPES.get(type(_qdc.plain(leaf))) or refuse(f"NumPy arrays of `{type(leaf).__name__}`")


def array(values, dtype=None) -> ndarray:
    leaves, flat = [], []
    shape = _gather(values, leaves)
    samples = {leaf._type if isinstance(leaf, ndarray) else _qdc.class_of(leaf): leaf for leaf in leaves}
    kinds = [_type_of(leaf) for leaf in samples.values()]
    kind = promote(kinds) if dtype is None else _types.dtype(dtype).type
    for leaf in leaves:
        if isinstance(leaf, ndarray):
            flat += leaf.astype(kind)._values()
        else:
            flat.append(kind._cast(leaf) if isinstance(leaf, generic) else kind._accept(leaf))
    return ndarray._of(flat, shape, kind)


def asarray(values, dtype=None) -> ndarray:
    is_ready = isinstance(values, ndarray) and (dtype is None or values.dtype == dtype)
    return values if is_ready else array(values, dtype)


def full(shape, fill_value, dtype=None) -> ndarray:
    shape, value = checked_shape(shape), asarray(fill_value, dtype)
    return ndarray._of(value._broadcast(shape), shape, value._type)


def zeros(shape, dtype=None) -> ndarray:
    return full(shape, 0.0, dtype)


def ones(shape, dtype=None) -> ndarray:
    return full(shape, 1.0, dtype)


def zeros_like(model, dtype=None) -> ndarray:
    return zeros(asarray(model).shape, dtype or asarray(model).dtype)


def ones_like(model, dtype=None) -> ndarray:
    return ones(asarray(model).shape, dtype or asarray(model).dtype)


def eye(N: int, M: int | None = None, k: int = 0, dtype=float64) -> ndarray:
    rows, columns = checked_shape((N, N if M is None else M))
    return array([column - row == k for row in range(rows) for column in range(columns)], dtype).reshape(rows, columns)


def identity(n: int, dtype=float64) -> ndarray:
    return eye(n, dtype=dtype)


def arange(first, stop=None, step=1, dtype=None) -> ndarray:
    start, stop, step = array([0, first, step] if stop is None else [first, stop, step]).tolist()
    (length,) = checked_shape(max(math.ceil((stop - start) / step), 0))
    # The step that counts is the gap between the first two elements, once they are in the array's type.
    ends = array([start, start + step], dtype)
    rest = ends[0] + array(range(2, length), ends.dtype) * (ends[1] - ends[0])
    return array([*ends.tolist()[:length], *rest.tolist()], ends.dtype)


def linspace(start, stop, num: int = 50, endpoint: bool = True, *, dtype=None) -> ndarray:
    if asarray(start).ndim or asarray(stop).ndim or (dtype is not None and _types.dtype(dtype).kind != "f"):
        refuse("`numpy.linspace` of arrays or of integers")
    checked_shape(num)
    gap = asarray(stop * 1.0 - start)
    points = array(range(num), gap.dtype) * (gap / max(num - endpoint, 1)) + start
    if endpoint and num > 1:
        points[-1] = stop
    return asarray(points, dtype)
