"""Fields, ndarrays and views of them.

A module owns the arrays that it makes, and a routine's last as long as it uses them.
"""

import _qdc
from _qdc import array_layout, array_shape, demand, dtype_of, host_effect, in_kernel, in_routine, shape_of

from ._decorators import func, kernel
from ._loops import grouped
from ._refusals import refuse_name
from .types import MatrixType, NDArray, Template, is_integral

__all__ = [
    "Backend", "BufferView", "Field", "Layout", "MatrixField", "MatrixNdarray", "MatrixTensor", "Ndarray",
    "ScalarField", "ScalarNdarray", "Tensor", "VectorNdarray", "VectorTensor", "field", "ndarray", "tensor", "wrap",
]  # fmt: skip

AXIS_LETTERS = "ijklmnopqrst"


class Layout:
    """No kernel can tell these apart, so the compiler chooses."""

    AOS, SOA = "aos", "soa"


class Backend:
    FIELD, NDARRAY = 0, 1


def field(dtype, shape=None, order=None, name="", offset=None, needs_grad=False, needs_dual=False, layout=Layout.AOS):
    if hasattr(dtype, "_struct_members"):
        return dtype.field(shape, order=order, offset=offset, needs_grad=needs_grad, needs_dual=needs_dual)
    if shape is None and (order is not None or offset is not None or in_routine()):
        raise TypeError("a field needs a shape if it has an order or an offset, or if a routine makes it")
    order = None if order is None else [AXIS_LETTERS.index(it) for it in order]
    return _new(True, dtype, shape, order, offset, needs_grad, needs_dual)


def ndarray(dtype, shape, needs_grad=False):
    return _new(False, dtype, shape, None, None, needs_grad)


def tensor(dtype, shape, *, backend=Backend.NDARRAY, layout=None, needs_grad=False):
    if backend not in (Backend.FIELD, Backend.NDARRAY):
        raise ValueError("`backend` must be `qd.Backend.FIELD` or `qd.Backend.NDARRAY`")
    return _new(backend == Backend.FIELD, dtype, shape, layout, None, needs_grad)


def wrap(impl):
    return impl


def for_each_axis(given):
    """A lone number stands for one axis."""
    return given if given is None else tuple(given) if _has_items(given) else (given,)


def _has_items(given) -> bool:
    return isinstance(given, (tuple, list)) or hasattr(given, "__len__")


def _new(is_field: bool, dtype, shape, order, offset, needs_grad: bool, needs_dual: bool = False):
    dtype, element = (dtype.dtype, dtype.get_shape()) if isinstance(dtype, MatrixType) else (dtype, ())
    shadows = [name for name, is_needed in (("grad", needs_grad), ("dual", needs_dual)) if is_needed]
    return _qdc.new_array(is_field, dtype, element, for_each_axis(shape), order, for_each_axis(offset), shadows)


class Tensor(Template):
    """A field or an ndarray."""

    def __new__(cls, impl):
        return impl

    @property
    def shape(self) -> tuple:
        return array_shape(self)

    @property
    def dtype(self):
        return dtype_of(self)

    @property
    def element_shape(self) -> tuple:
        return shape_of(self)

    @property
    def n(self) -> int:
        return self._element_extent(0)

    @property
    def m(self) -> int:
        return self._element_extent(1)

    @property
    def layout(self) -> tuple | None:
        order = array_layout(self)[0]
        return None if order == tuple(range(len(order))) else order

    @property
    def grad(self) -> "Tensor | None":
        return _qdc.shadow(self, "grad")

    @property
    def dual(self) -> "Tensor | None":
        return _qdc.shadow(self, "dual")

    def has_grad(self) -> bool:
        return _qdc.has_shadow(self, "grad")

    def has_dual(self) -> bool:
        return _qdc.has_shadow(self, "dual")

    def _element_extent(self, axis: int) -> int:
        if not shape_of(self):
            raise AttributeError("an array of scalars has no `n` or `m`")
        return (*shape_of(self), 1)[axis]

    def _unwrap(self):
        return self

    def fill(self, value) -> None:
        if in_kernel():
            _fill(self, value)
        elif in_routine():
            value = _qdc.numeric(value)
            if isinstance(value, float) and is_integral(self.dtype):
                value = int(value)
            _filler(self.dtype, shape_of(value))(self, value)
        else:
            host_effect("filling a field")

    def copy_from(self, other) -> None:
        if not in_routine():
            host_effect("`copy_from`")
        if not isinstance(other, Tensor) or (len(self.shape), shape_of(self)) != (len(other.shape), shape_of(other)):
            raise TypeError("`copy_from` takes an array with as many axes, whose elements have the same shape")
        is_alike = all([own == others for own, others in zip(self.shape, other.shape, strict=True)])
        demand(is_alike, "ValueError", f"an array of shape {self.shape} cannot copy one of shape {other.shape}")
        _copy(self, other)

    def _loop_space(self) -> tuple:
        order, offset = array_layout(self)
        bounds = [
            (first, first + extent if first else extent) for first, extent in zip(offset, self.shape, strict=True)
        ]
        return bounds, order, False

    def __iter__(self):
        raise TypeError("only a kernel can loop over an array, and it cannot unroll that loop")

    def __getattr__(self, name: str):
        if name in ("from_numpy", "from_torch"):
            return lambda *arguments, **options: host_effect(f"`{name}`")
        refuse_name(name, f".{name}")


class Field(Tensor):
    pass


class _CallableShape(tuple):
    """In a kernel of Quadrants, an ndarray's `element_shape` is a method, which gives a list."""

    def __call__(self) -> list:
        return list(self)


class Ndarray(Tensor):
    """A view is one too."""

    @property
    def element_shape(self) -> tuple:
        return _CallableShape(shape_of(self))

    @property
    def size(self):
        if len(self.shape) != 1:
            raise AttributeError("only an array with one axis has a `size`")
        return self.shape[0]

    def subview(self, offset, size):
        is_within = all([offset >= 0, size >= 0, offset + size <= self.size])
        demand(is_within, "ValueError", f"a view of {size} elements from {offset} is not within {self.size}")
        return _qdc.window(self, offset, size)

    def _slice(self, bounds: slice):
        if bounds.step not in (None, 1):
            raise ValueError("a view's elements are consecutive, so its slice cannot have a step")
        start = 0 if bounds.start is None else _clamped(bounds.start, self.size)
        stop = self.size if bounds.stop is None else _clamped(bounds.stop, self.size)
        return self.subview(start, max(stop - start, 0))


def _clamped(bound, length):
    return min(max(bound + length if bound < 0 else bound, 0), length)


VectorTensor = MatrixTensor = Tensor


class ScalarField(Field): ...


class MatrixField(Field): ...


class ScalarNdarray(Ndarray): ...


class VectorNdarray(Ndarray): ...


class MatrixNdarray(Ndarray): ...


class BufferView:
    _annotation = "ndarray"
    dtype, ndim, needs_grad = None, 1, None

    def __new__(cls, arr, offset, size):
        if not isinstance(arr, Ndarray):
            raise TypeError("a `BufferView` is of an ndarray with one axis")
        return arr.subview(offset, size)

    def __class_getitem__(cls, dtype) -> NDArray:
        return NDArray(dtype, 1)


@func
def _fill(array: Template, value):
    for index in grouped(array):
        array[index] = value


_FILLERS = {}


def _filler(dtype, shape: tuple):
    """A kernel that takes the value at the array's own width, and so serves every value."""
    if (dtype, shape) not in _FILLERS:

        @kernel
        def fill(array: Template, value: MatrixType(shape, dtype) if shape else dtype):
            _fill(array, value)

        _qdc.remember(_FILLERS, (dtype, shape), fill)
    return _FILLERS[dtype, shape]


@kernel
def _copy(target: Template, source: Template):
    shift = _qdc.static([a - b for a, b in zip(array_layout(source)[1], array_layout(target)[1], strict=True)])
    for index in grouped(target):
        target[index] = source[[index[axis] + shift[axis] for axis in _qdc.static(range(len(shift)))]]
