"""Small arrays.

Invariant: an array lists the offset in `_storage` of each element, row by row, and a view shares `_storage`. That
holds Python's own numbers, each exact in the array's type.
"""

import math
import operator

import _qdc

from ._arithmetic import Arithmetic
from ._creation import asarray
from ._types import bool_, dtype, float64, int64, refuse, uint64

MAX_SIZE = 16384


def checked_shape(shape) -> tuple:
    extents = tuple(shape) if isinstance(shape, (tuple, list, ndarray)) else (shape,)
    if not all(_is_integer(extent) and extent >= 0 for extent in extents):
        raise ValueError(f"{extents} is not a shape")
    extents = tuple([int(extent) for extent in extents])
    if math.prod(extents) > MAX_SIZE:
        raise NotImplementedError(
            f"qdc does not support NumPy arrays of more than {MAX_SIZE} elements", "pass it to the kernel as an ndarray"
        )
    return extents


def _is_integer(value) -> bool:
    return type(_qdc.plain(value)) is int


def _position(index, length: int) -> int:
    _qdc.require_known(index, "an index into a NumPy array")
    if not _is_integer(index):
        refuse("indexing a NumPy array with anything but integers and slices")
    if not -length <= int(index) < length:
        raise IndexError(f"the index {index} is outside {length} items")
    return int(index) % length


def _has_strides(offsets: tuple, shape: tuple) -> bool:
    """Whether a step along each axis of `shape` always moves as far. Only then can NumPy give a view."""
    expected = list(offsets[:1])
    for extent in reversed(shape):
        stride = offsets[len(expected)] - offsets[0] if extent > 1 and expected else 0
        expected = [offset + step * stride for step in range(extent) for offset in expected]
    return tuple(expected) == offsets


def _in_place(compute):
    def update(self, other) -> "ndarray":
        result = compute(self, other)
        if result.shape != self.shape or "buif".find(result.dtype.kind) > "buif".find(self.dtype.kind):
            raise TypeError("the result of this update does not fit the array's type and shape")
        self[...] = result
        return self

    return update


class ndarray(Arithmetic):
    def __init__(self, storage: list, offsets, shape: tuple, kind: type, /) -> None:
        self._storage, self._offsets, self._shape, self._type = storage, tuple(offsets), shape, kind

    @staticmethod
    def _of(values: list, shape: tuple, kind: type) -> "ndarray":
        return ndarray(values, range(len(values)), shape, kind)

    def __class_getitem__(cls, arguments) -> type:
        return cls

    shape = property(lambda self: self._shape)
    ndim = property(lambda self: len(self._shape))
    size = property(lambda self: len(self._offsets))
    dtype = property(lambda self: dtype(self._type))
    T = property(lambda self: self.transpose())

    def _values(self) -> list:
        return [self._storage[offset] for offset in self._offsets]

    def _or_scalar(self):
        return self if self._shape else _qdc.allocate(self._type, self.item())

    def _stride(self, axis: int) -> int:
        return math.prod(self._shape[axis + 1 :])

    def _view(self, axes: list, shape: tuple) -> "ndarray":
        """Each of `axes` has a stride and the positions along it."""
        chosen = [0]
        for stride, positions in axes:
            chosen = [base + stride * position for base in chosen for position in positions]
        return ndarray(self._storage, [self._offsets[at] for at in chosen], shape, self._type)

    def _broadcast(self, shape: tuple) -> list:
        if shape == self._shape:
            return self._values()
        if not self._shape:
            return self._values() * math.prod(shape)
        added = len(checked_shape(shape)) - self.ndim
        if added < 0 or any(own not in (1, shape[added + axis]) for axis, own in enumerate(self._shape)):
            raise ValueError(f"an array of the shape {self._shape} does not stretch to {shape}")
        strides = [0] * added + [0 if own == 1 else self._stride(axis) for axis, own in enumerate(self._shape)]
        return self._view([(strides[axis], range(extent)) for axis, extent in enumerate(shape)], shape)._values()

    def _select(self, index) -> "ndarray":
        parts = list(index) if type(index) is tuple else [index]
        given = len([part for part in parts if part is not None and part is not ...])
        if given > self.ndim:
            raise IndexError(f"an array of {self.ndim} axes is given {given} indices")
        gap = next((at for at, part in enumerate(parts) if part is ...), len(parts))
        parts[gap : gap + 1] = [slice(None)] * (self.ndim - given)
        axes, shape = [], []
        for part in parts:
            if part is None:
                shape.append(1)
                continue
            extent, is_slice = self._shape[len(axes)], isinstance(part, slice)
            positions = range(extent)[part] if is_slice else [_position(part, extent)]
            shape += [len(positions)] * is_slice
            axes.append((self._stride(len(axes)), positions))
        return self._view(axes, tuple(shape))

    def __getitem__(self, index):
        return self._select(index)._or_scalar()

    def __setitem__(self, index, value) -> None:
        target = self._select(index)
        for offset, item in zip(target._offsets, asarray(value, self._type)._broadcast(target.shape), strict=True):
            self._storage[offset] = item

    def fill(self, value) -> None:
        self[...] = value

    def __len__(self) -> int:
        return self._shape[0]

    def __iter__(self) -> list:
        return [self[row] for row in range(len(self))]

    def __contains__(self, value) -> bool:
        return bool((self == value).any())

    def item(self):
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is not one number")
        return self._storage[self._offsets[0]]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __repr__(self) -> str:
        refuse("NumPy arrays as text")

    def tolist(self):
        if self.ndim > 1:
            return [row.tolist() for row in self]
        return self._values() if self._shape else self.item()

    def astype(self, kind) -> "ndarray":
        kind = dtype(kind).type
        return ndarray._of([kind._cast(value) for value in self._values()], self._shape, kind)

    def copy(self) -> "ndarray":
        return ndarray._of(self._values(), self._shape, self._type)

    __copy__ = copy

    def __deepcopy__(self, memo: dict) -> "ndarray":
        return self.copy()

    def transpose(self, *axes) -> "ndarray":
        axes = axes[0] if len(axes) == 1 and not _is_integer(axes[0]) else axes
        order = [_position(axis, self.ndim) for axis in axes] or range(self.ndim)[::-1]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError("`transpose` must name each axis once")
        spans = [(self._stride(axis), range(self._shape[axis])) for axis in order]
        return self._view(spans, tuple([self._shape[axis] for axis in order]))

    def _is_contiguous(self) -> bool:
        return not self._offsets or self._offsets == tuple(range(self._offsets[0], self._offsets[0] + self.size))

    def reshape(self, *shape) -> "ndarray":
        shape = shape[0] if len(shape) == 1 and not _is_integer(shape[0]) else shape
        shape = checked_shape([self.size // -math.prod(shape) if extent == -1 else extent for extent in shape])
        if math.prod(shape) != self.size:
            raise ValueError(f"an array of the shape {self._shape} cannot take the shape {shape}")
        source = self if self._is_contiguous() or _has_strides(self._offsets, shape) else self.copy()
        return ndarray(source._storage, source._offsets, shape, self._type)

    def flatten(self) -> "ndarray":
        return self.copy().reshape(self.size)

    def ravel(self) -> "ndarray":
        return self.reshape(self.size) if self._is_contiguous() else self.flatten()

    def _reduce(self, combine, start: list, kind: type, axis, keepdims: bool):
        folded = range(self.ndim) if axis is None else [_position(axis, self.ndim)]
        kept = [axis for axis in range(self.ndim) if axis not in folded]
        values, run = self.transpose([*kept, *folded])._values(), math.prod([self._shape[axis] for axis in folded])
        shape = tuple([self._shape[axis] if axis in kept else 1 for axis in (range(self.ndim) if keepdims else kept)])
        totals = []
        for row in range(math.prod(shape)):
            total, *others = start + values[row * run : (row + 1) * run]
            for other in others:
                total = kind._cast(combine(total, other))
            totals.append(kind._cast(total))
        return ndarray._of(totals, shape, kind)._or_scalar()

    def _total_type(self) -> type:
        return {"f": self._type, "u": uint64}.get(self._type._kind, int64)

    def sum(self, axis: int | None = None, *, keepdims: bool = False):
        return self._reduce(operator.add, [0], self._total_type(), axis, keepdims)

    def prod(self, axis: int | None = None, *, keepdims: bool = False):
        return self._reduce(operator.mul, [1], self._total_type(), axis, keepdims)

    def mean(self, axis: int | None = None, *, keepdims: bool = False):
        total = self._reduce(operator.add, [0], self._type if self._type._kind == "f" else float64, axis, keepdims)
        return total / (self.size // total.size)

    def min(self, axis: int | None = None, *, keepdims: bool = False):
        return self._reduce(lesser, [], self._type, axis, keepdims)

    def max(self, axis: int | None = None, *, keepdims: bool = False):
        return self._reduce(greater, [], self._type, axis, keepdims)

    def any(self, axis: int | None = None, *, keepdims: bool = False):
        return self._reduce(lambda a, b: a or b, [False], bool_, axis, keepdims)

    def all(self, axis: int | None = None, *, keepdims: bool = False):
        return self._reduce(lambda a, b: a and b, [True], bool_, axis, keepdims)

    def __matmul__(self, other):
        other = asarray(other)
        if self.ndim not in (1, 2) or other.ndim not in (1, 2):
            refuse("NumPy's `@` on anything but vectors and matrices")
        if self._shape[-1] != other.shape[0]:
            raise ValueError(f"`@` cannot multiply the shapes {self._shape} and {other.shape}")
        terms = (self if other.ndim == 1 else self[..., None]) * other
        return terms._reduce(operator.add, [0], terms._type, self.ndim - 1, False)

    def __rmatmul__(self, other):
        return asarray(other) @ self

    dot = __matmul__

    __iadd__, __isub__, __imul__ = _in_place(operator.add), _in_place(operator.sub), _in_place(operator.mul)
    __itruediv__, __ifloordiv__ = _in_place(operator.truediv), _in_place(operator.floordiv)
    __imod__, __ipow__, __imatmul__ = _in_place(operator.mod), _in_place(operator.pow), _in_place(operator.matmul)
    __iand__, __ior__, __ixor__ = _in_place(operator.and_), _in_place(operator.or_), _in_place(operator.xor)
    __ilshift__, __irshift__ = _in_place(operator.lshift), _in_place(operator.rshift)

    def __getattr__(self, name: str):
        if name in _REFUSED:
            refuse(f"`numpy.ndarray.{name}`")
        raise AttributeError(name)


_REFUSED = (
    "argmax", "argmin", "argsort", "base", "clip", "cumprod", "cumsum", "diagonal", "flags", "flat", "itemsize",
    "nbytes", "nonzero", "repeat", "round", "sort", "squeeze", "std", "strides", "swapaxes", "take", "tobytes",
    "tofile", "trace", "var", "view",
)  # fmt: skip


def lesser(a, b):
    """A NaN wins."""
    return a if a < b or a != a else b


def greater(a, b):
    return a if a > b or a != a else b
