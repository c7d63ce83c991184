"""How the decompositions change with their matrix, so that autodiff need not follow an iteration.

Each function takes a matrix `a`, and factors of it that have no derivative. It gives those factors again, each with the
derivative of an expression that is linear in `a`.

Invariant: no rule divides by a gap that is mere rounding error. Between equal values the vectors are not determined,
and are held still.
"""

import quadrants as qd
from _qdc import numeric, surrogate

from .scaling import epsilon

# Values are equal if they differ by less than this many ulp of the largest.
EQUAL_WITHIN = 64


def of_svd(a, u, sigma, v) -> tuple:
    """Where the vectors are held still, the middle factor takes the change off its diagonal: `U @ S @ V.T` is right."""
    change = u.transpose() @ a @ v
    stretch, spin = (change + change.transpose()) * 0.5, (change - change.transpose()) * 0.5
    by_gap, by_sum = _reciprocals(sigma, -1), _reciprocals(sigma, 1)
    middle = qd.select(by_gap == 0, stretch, 0) + qd.select(by_sum == 0, spin, 0)
    diagonal = numeric([[sigma[i] if i == j else 0 for j in range(a.n)] for i in range(a.n)])
    alike, opposite = stretch * by_gap, spin * by_sum
    return surrogate(u, u @ (alike + opposite)), surrogate(diagonal, middle), surrogate(v, v @ (alike - opposite))


def of_polar(a, u, sigma, v, stretch) -> tuple:
    """Only sums of singular values divide here, so it is exact where they repeat."""
    change = u.transpose() @ a @ v
    turn = (change - change.transpose()) * _reciprocals(sigma, 1)
    rotation = surrogate(u @ v.transpose(), u @ turn @ v.transpose())
    return rotation, surrogate(stretch, _symmetric_part(rotation.transpose() @ a))


def of_eigenpairs(a, values, vectors) -> tuple:
    change = vectors.transpose() @ _symmetric_part(a) @ vectors
    diagonal = numeric([change[i, i] for i in range(a.n)])
    return surrogate(values, diagonal), surrogate(vectors, vectors @ (change * _reciprocals(values, -1)))


def of_semidefinite(a, values, vectors, nearest):
    """The weights are the divided differences of `max(value, 0)`, in a form that holds for equal values too."""
    kept, sizes = _pairs(qd.max(values, 0), 1), _pairs(abs(values), 1)
    change = vectors.transpose() @ _symmetric_part(a) @ vectors
    return surrogate(nearest, vectors @ (change * qd.select(sizes == 0, 0, kept / sizes)) @ vectors.transpose())


def _symmetric_part(a):
    return (a + a.transpose()) * 0.5


def _pairs(values, sign: int):
    return numeric([[second + first if sign > 0 else second - first for second in values] for first in values])


def _reciprocals(values, sign: int):
    """Of the sum or the difference of each two values. They are zero on the diagonal, and where that is too small."""
    pairs, least = _pairs(values, sign), abs(values).max() * epsilon(values) * EQUAL_WITHIN
    safe = qd.select(abs(pairs) <= least, 0, 1 / pairs)
    return numeric([[0 if i == j else safe[i, j] for j in range(values.n)] for i in range(values.n)])
