"""NumPy's `linalg`."""

from ._creation import asarray
from ._functions import sqrt
from ._types import refuse


def norm(x, *, axis: int | None = None, keepdims: bool = False):
    x = asarray(x) * 1.0
    return sqrt((x * x).sum(axis, keepdims=keepdims))


def __getattr__(name: str):
    refuse(f"`numpy.linalg.{name}`")
