"""The constructors and methods of vectors and matrices.

Invariant: a plain function here never branches on an entry, so it serves constants and run-time values alike. The
compiler supplies arithmetic, indexing and swizzles.
"""

import _qdc
from _qdc import apply, dtype_of, entries, in_kernel, numeric, shape_of

from . import _linear
from ._arrays import field, ndarray, tensor
from ._decorators import func
from .types import MatrixType, Template


class ShapeError(Exception):
    pass


class _Common:
    """What `Vector` and `Matrix` share: all but the ways to make an array of them."""

    def __new__(cls, arr, dt=None):
        if not isinstance(arr, (list, tuple, Matrix)) and hasattr(arr, "tolist"):
            arr = arr.tolist()
        if not isinstance(arr, (list, tuple, Matrix)):
            raise TypeError("a vector is made from a list of numbers, and a matrix from a list of rows")
        value = numeric(arr)
        if dt is not None:
            return MatrixType(shape_of(value), dt)(value)
        return _qdc.cast(value, dtype_of(value)) if in_kernel() else value

    @staticmethod
    def zero(dt, n: int, m: int | None = None):
        return MatrixType((n,) if m is None else (n, m), dt)(0)

    @staticmethod
    def one(dt, n: int, m: int | None = None):
        return MatrixType((n,) if m is None else (n, m), dt)(1)

    @staticmethod
    def unit(n: int, i, dt=None):
        return Matrix([i == k for k in range(n)], int if dt is None else dt)

    @staticmethod
    def identity(dt, n: int):
        return Matrix.diag(n, _qdc.cast(1, dt))

    @staticmethod
    def diag(dim: int, val):
        return Matrix([[val if i == j else False for j in range(dim)] for i in range(dim)])

    @staticmethod
    def rows(rows):
        return Matrix(list(rows))

    @staticmethod
    def cols(cols):
        return Matrix(list(cols)).transpose()

    @property
    def n(self) -> int:
        return shape_of(self)[0]

    @property
    def m(self) -> int:
        return (*shape_of(self), 1)[1]

    @property
    def ndim(self) -> int:
        return len(shape_of(self))

    def get_shape(self) -> tuple:
        return shape_of(self)

    def element_type(self):
        return dtype_of(self)

    def __len__(self) -> int:
        return shape_of(self)[0]

    def to_list(self) -> list:
        return list(self) if self.ndim == 1 else [list(row) for row in self]

    def cast(self, dtype):
        return _qdc.cast(self, dtype)

    @func
    def fill(self: Template, val):
        self = val  # noqa: F841

    def sum(self):
        return _reduce("add", self)

    def min(self):
        return _reduce("min", self)

    def max(self):
        return _reduce("max", self)

    def any(self):
        return _reduce("or", self != 0)

    def all(self):
        return _reduce("and", self != 0)

    def norm_sqr(self):
        return _reduce("add", self * self)

    def norm(self, eps=None):
        return apply("sqrt", self.norm_sqr() if eps is None else self.norm_sqr() + eps)

    def norm_inv(self, eps=None):
        return apply("rsqrt", self.norm_sqr() if eps is None else self.norm_sqr() + eps)

    def normalized(self, eps=None):
        _vectors("normalized", self)
        return self * (1 / (self.norm() if eps is None else self.norm() + eps))

    def dot(self, other):
        a, b = _vectors("dot", self, other)
        return _reduce("add", a * b)

    def frobenius_inner(self, other):
        return _reduce("add", self * other)

    def cross(self, other):
        a, b = _vectors("cross", self, other)
        if len(a) == len(b) == 2:
            return a.x * b.y - a.y * b.x
        if len(a) == len(b) == 3:
            return a.yzx * b.zxy - a.zxy * b.yzx
        raise ShapeError(f"`cross` takes two vectors of 2 or of 3, but these have {len(a)} and {len(b)} entries")

    def outer_product(self, other):
        a, b = _vectors("outer_product", self, other)
        return numeric([entry * b for entry in a])

    def transpose(self):
        return self if self.ndim == 1 else numeric([self[:, column] for column in range(self.m)])

    def trace(self):
        return _reduce("add", [self[i, i] for i in range(_order("trace", self))])

    def determinant(self):
        if _order("determinant", self) > _linear.LARGEST_CLOSED_FORM:
            raise ShapeError(f"`determinant` takes a matrix of at most {_linear.LARGEST_CLOSED_FORM} rows")
        return _linear.determinant(self.to_list())

    def inverse(self):
        if _order("inverse", self) > _linear.LARGEST_CLOSED_FORM:
            return _linear.eliminate(self * 1.0, Matrix.identity(dtype_of(self * 1.0), self.n))
        return _linear.inverse(self)

    def __matmul__(self, other):
        other = numeric(other)
        left, right = shape_of(self), shape_of(other)
        if not right or left[-1] != right[0]:
            raise ShapeError(
                f"`@` cannot multiply the shapes {left} and {right}",
                "the inner sizes must agree; for a scalar, use `*`",
            )
        if len(right) == 1:
            return self.dot(other) if len(left) == 1 else numeric([_reduce("add", row * other) for row in self])
        columns = other.transpose()
        return columns @ self if len(left) == 1 else numeric([columns @ row for row in self])


class Vector(_Common):
    @staticmethod
    def field(n: int, dtype, *arguments, **options):
        return field(MatrixType((n,), dtype), *arguments, **options)

    @staticmethod
    def ndarray(n: int, dtype, shape, **options):
        return ndarray(MatrixType((n,), dtype), shape, **options)

    @staticmethod
    def tensor(n: int, dtype, shape, **options):
        return tensor(MatrixType((n,), dtype), shape, **options)


class Matrix(Vector):
    """The class of every vector and matrix."""

    @staticmethod
    def field(n: int, m: int, dtype, *arguments, **options):
        return field(MatrixType((n, m), dtype), *arguments, **options)

    @staticmethod
    def ndarray(n: int, m: int, dtype, shape, **options):
        return ndarray(MatrixType((n, m), dtype), shape, **options)

    @staticmethod
    def tensor(n: int, m: int, dtype, shape, **options):
        return tensor(MatrixType((n, m), dtype), shape, **options)


def _reduce(op: str, value):
    total, *others = entries(value)
    for other in others:
        total = apply(op, total, other)
    return total


def _vectors(method: str, *operands) -> list:
    vectors = [numeric(operand) for operand in operands]
    for vector in vectors:
        if len(shape_of(vector)) != 1:
            raise ShapeError(f"`{method}` takes vectors, but one operand has the shape {shape_of(vector)}")
    return vectors


def _order(method: str, matrix) -> int:
    shape = shape_of(matrix)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ShapeError(f"`{method}` takes a square matrix, but this has the shape {shape}")
    return shape[0]
