"""The types that annotations name. The compiler tells them apart by `_annotation`."""

from _qdc import cast, convert, entries, in_kernel, is_run_time, reshape, scalar_type, shape_of

from ._refusals import refuse, refuse_name
from ._scalars import *
from ._scalars import f16, f32, f64, i8, i16, i32, i64


class DataType:
    """The class of `qd.f32` and the other number types."""

    def __call__(self, value):
        if not in_kernel() and not is_run_time(value):
            raise TypeError(f"`qd.{self}` can be called only in a kernel: outside one, a number has no such type")
        return convert(value, self)


class Template:
    _annotation = "template"


template = Template


def ref(dtype=None) -> type:
    """A real func's parameter that is passed by reference."""
    return Template


class MatrixType:
    _annotation = "matrix"

    def __init__(self, shape: tuple, dtype) -> None:
        self.n, self.m, self.ndim = shape[0], shape[1] if len(shape) == 2 else 1, len(shape)
        self._shape = None if None in shape else shape
        self._dtype = dtype

    @property
    def dtype(self):
        """`float` and `int` follow `qd.init`, even if it comes later."""
        return None if self._dtype is None else scalar_type(self._dtype)

    def get_shape(self) -> tuple:
        return self._shape

    def __call__(self, *parts):
        """The entries are those of the parts, in order, or else all one scalar."""
        if self._shape is None:
            raise TypeError("a vector or matrix type needs a size to make a value")
        scalars = [scalar for part in parts for scalar in entries(part)]
        if len(scalars) == 1 and not isinstance(parts[0], (list, tuple)) and shape_of(parts[0]) == ():
            scalars = scalars * (self.n * self.m)
        return reshape(scalars if self._dtype is None else [cast(x, self._dtype) for x in scalars], self._shape)

    def field(self, shape=None, **options):
        from ._arrays import field

        return field(self, shape, **options)

    def ndarray(self, shape, **options):
        from ._arrays import ndarray

        return ndarray(self, shape, **options)

    def __eq__(self, other) -> bool:
        return isinstance(other, MatrixType) and (self._shape, self.dtype) == (other._shape, other.dtype)

    def __getattr__(self, name: str):
        refuse_name(name, f".{name}")


def vector(n: int | None = None, dtype=None, *, unpacked: bool = False) -> MatrixType:
    return MatrixType((n,), dtype)


def matrix(n: int | None = None, m: int | None = None, dtype=None) -> MatrixType:
    return MatrixType((n, m), dtype)


class NDArray:
    _annotation = "ndarray"
    dtype = ndim = needs_grad = None

    def __init__(
        self, dtype=None, ndim: int | None = None, element_dim: int | None = None, element_shape: tuple | None = None,
        *, needs_grad=None, boundary: str = "unsafe",
    ) -> None:  # fmt: skip
        if element_shape or element_dim:
            dtype = MatrixType(tuple(element_shape or [None] * element_dim), dtype)
        if boundary != "unsafe":
            refuse("indices that are clamped", "boundary")
        self.dtype, self.ndim, self.needs_grad = dtype, ndim, needs_grad

    def __class_getitem__(cls, arguments) -> "NDArray":
        return cls(*arguments) if isinstance(arguments, tuple) else cls(arguments)


ndarray = NDArray


def struct(**members) -> type:
    from ._structs import struct

    return struct(**members)


def is_tensor(dtype) -> bool:
    return isinstance(dtype, MatrixType)


def is_real(dtype) -> bool:
    return scalar_type(dtype) in (f16, f32, f64)


def is_integral(dtype) -> bool:
    return not is_real(dtype)


def is_signed(dtype) -> bool:
    return scalar_type(dtype) in (i8, i16, i32, i64)


def __getattr__(name: str):
    refuse_name(name, f"qd.types.{name}")
