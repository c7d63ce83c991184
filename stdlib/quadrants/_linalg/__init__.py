"""The decompositions of small matrices, and `solve`.

Invariant: each works on its matrix scaled by a power of two to about 1, so its error, relative to the matrix's norm,
is the same at every scale. Each ends on any input, and branches only to leave Jacobi's iteration.
"""

from _qdc import cast, dtype_of, entries, numeric, reshape, scalar_type, shape_of
from quadrants._linear import eliminate
from quadrants._matrix import ShapeError
from quadrants.types import f16, f32, f64, is_real

from . import general, singular, symmetric
from .scaling import rescaled

LARGEST_SYMMETRIC = 6


def svd(A, dt=None):
    """`U, S, V` with `A = U @ S @ V.transpose()`."""
    return singular.svd(*rescaled(_square("svd", A, dt, largest=3)))


def polar_decompose(A, dt=None):
    """`R, S` with `A = R @ S`, where `R` is orthogonal and `S` symmetric."""
    return singular.polar(*rescaled(_square("polar_decompose", A, dt, largest=3)))


def sym_eig(A, dt=None):
    """The eigenvalues in ascending order, and their eigenvectors as columns."""
    return symmetric.eigenpairs(*rescaled(_square("sym_eig", A, dt, LARGEST_SYMMETRIC)))


def make_spd(A, dt=None):
    """The nearest positive semidefinite matrix."""
    return symmetric.nearest_semidefinite(*rescaled(_square("make_spd", A, dt, LARGEST_SYMMETRIC)))


def eig(A, dt=None):
    """The eigenvalues as rows and the eigenvectors as columns, with two reals for each complex number."""
    return general.eigenpairs(*rescaled(_square("eig", A, dt, largest=2)))


def solve(A, b, dt=None):
    """`x` with `A @ x = b`."""
    b = numeric(b)
    a = _square("solve", A, _working_type(dt, A, b), largest=3)
    if shape_of(b) not in ((a.n,), (a.n, 1)):
        raise ShapeError(f"`qd.solve` needs a vector of {a.n} for this matrix, but is given the shape {shape_of(b)}")
    a, scale = rescaled(a)
    return eliminate(a, cast(reshape(entries(b), (a.n, 1)), dtype_of(a)) / scale)[:, 0]


def _working_type(dt, *operands):
    if dt is None:
        dt = f64 if f64 in [dtype_of(numeric(operand)) for operand in operands] else float
    if not is_real(dt):
        raise TypeError(f"`dt` must be a real type, but is `{dt}`")
    return f32 if scalar_type(dt) == f16 else dt


def _square(name: str, matrix, dt, largest: int):
    shape = shape_of(numeric(matrix))
    if shape not in [(n, n) for n in range(2, largest + 1)]:
        sizes = "2" if largest == 2 else f"2 to {largest}"
        raise ShapeError(f"`qd.{name}` takes a square matrix of {sizes} rows, but this has the shape {shape}")
    return cast(numeric(matrix), _working_type(dt, matrix))
