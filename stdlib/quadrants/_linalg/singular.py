"""The singular value and polar decompositions, by Hestenes' one-sided Jacobi method.

It rotates the columns of `A` until they are orthogonal, and never iterates on `A.transpose() @ A`, which would lose
half the digits of the small singular values. Matrices are held transposed, so that columns are rows.
"""

import quadrants as qd
from _qdc import dtype_of, numeric, surrogate

from . import derivatives
from .rotations import composed, givens_rotation, jacobi_rotation, max_passes, neighbours, oriented, rotated, sorted_by
from .scaling import detached, epsilon


def svd(a, scale) -> tuple:
    ut, sigma, vt = _decomposed(detached(a))
    vt, ut = oriented(vt, ut)
    u, middle, v = derivatives.of_svd(a, ut.transpose(), sigma, vt.transpose())
    # A scale that is NaN must leave the zeros as they are.
    scaled = numeric([[middle[i, j] * scale if i == j else 0 for j in range(a.n)] for i in range(a.n)])
    return u, surrogate(scaled, middle * scale), v


def polar(a, scale) -> tuple:
    ut, sigma, vt = _decomposed(detached(a))
    rotation, stretch = derivatives.of_polar(a, ut.transpose(), sigma, vt.transpose(), composed(sigma, vt))
    return rotation, stretch * scale


def _decomposed(a) -> tuple:
    columns, vt = _orthogonalised(a.transpose())
    _, columns, vt = sorted_by([-column.norm_sqr() for column in columns], columns, vt)
    ut, sigma = _triangulated(columns.transpose())
    if a.n == 3:
        return ut, sigma, vt
    # Quadrants leaves a reflection in the last value of three, but in `U` for two.
    return numeric([ut[0, :], qd.select(sigma[1] < 0, -ut[1, :], ut[1, :])]), abs(sigma), vt


@qd.func
def _orthogonalised(columns):
    """The columns of `A @ V`, which are orthogonal, and those of `V`."""
    n = qd.static(columns.n)
    vt = qd.Matrix.identity(dtype_of(columns), n)
    tolerance = epsilon(columns, 2) * columns.norm_sqr()
    passes = 0
    while _is_skew(columns, tolerance) & (passes < max_passes(n)):
        for p, q in qd.static(neighbours(n)):
            x, y = columns[p, :], columns[q, :]
            xx, yy = x.norm_sqr(), y.norm_sqr()
            rotation = jacobi_rotation(xx, x.dot(y), yy, tolerance * (xx + yy) / 4)
            columns, vt = rotated(columns, p, q, rotation), rotated(vt, p, q, rotation)
        passes += 1
    return columns, vt


def _is_skew(columns, tolerance):
    """Whether the square of any column's projection on a longer one is beyond `tolerance`."""
    pairs = [(columns[p, :], columns[q, :]) for q in range(columns.n) for p in range(q)]
    return numeric([x.dot(y) * x.dot(y) > tolerance * (x.norm_sqr() + y.norm_sqr()) for x, y in pairs]).any()


def _triangulated(r) -> tuple:
    """The transpose of `Q` and the diagonal of `R`, for a matrix whose columns are orthogonal and get shorter.

    Normalising the columns would give `Q` too, but not where one is zero or mere rounding error.
    """
    qt = qd.Matrix.identity(dtype_of(r), r.n)
    for p in range(r.n):
        for q in range(p + 1, r.n):
            rotation = givens_rotation(r[p, p], r[q, p])
            r, qt = rotated(r, p, q, rotation), rotated(qt, p, q, rotation)
    # Rounding must not put equal values out of order.
    lengths = [abs(r[0, 0])]
    for p in range(1, r.n):
        lengths.append(qd.min(abs(r[p, p]), lengths[-1]))
    *leading, last = lengths
    return qt, numeric([*leading, qd.select(r[r.n - 1, r.n - 1] < 0, -last, last)])
