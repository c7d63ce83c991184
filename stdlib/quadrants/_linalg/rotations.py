"""Plane rotations of the rows of a matrix, and the order in which Jacobi's method applies them.

Invariant: rows change only by rotation, even when they trade places, so a basis keeps its handedness. A rotation is the
vector of its cosine and sine. Entries are at most about 1.
"""

import quadrants as qd
from _qdc import numeric

from .scaling import epsilon

# Only a guarantee of an end: repeated values, the slowest case, need about ten.
MAX_SWEEPS = 64


def neighbours(n: int) -> list:
    """One pass of the odd-even order. Rows trade places as they are rotated, so `n / 2` passes pair every two.

    It converges as the cyclic order does (Luk and Park, 1989), but a loop's body has `n - 1` rotations, not all.
    """
    return [(p, p + 1) for first in (0, 1) for p in range(first, n - 1, 2)]


def max_passes(n: int) -> int:
    return MAX_SWEEPS * n // 2


def jacobi_rotation(pp, pq, qq, negligible):
    """Diagonalises `[[pp, pq], [pq, qq]]` by the smallest angle, then adds a quarter turn to trade the two places.

    A `pq` whose square is below `negligible` counts as zero. Between equal values it would turn by a large angle for
    the sake of rounding error, refill the entries that were cleared, and stall convergence.
    """
    pq = qd.select(pq * pq < negligible, 0, pq)
    gap = (qq - pp) * 0.5
    # The last term is too small to matter, unless there is nothing to rotate.
    run = abs(gap) + qd.sqrt(gap * gap + pq * pq) + epsilon(gap, 2) / 256
    return _unit(qd.select(gap < 0, -pq, pq), run)


def givens_rotation(x, y):
    """Takes `(x, y)` to `(length, 0)`, unless both are negligible."""
    return _unit(qd.select(x * x + y * y < epsilon(x, 4), 1, x), y)


def _unit(x, y):
    return numeric([x, y]) * qd.rsqrt(x * x + y * y)


def rotated(matrix, p: int, q: int, rotation):
    cosine, sine = rotation
    rows = list(matrix)
    rows[p], rows[q] = cosine * rows[p] + sine * rows[q], cosine * rows[q] - sine * rows[p]
    return numeric(rows)


def sorted_by(keys, *matrices) -> list:
    """The keys in ascending order, and the matrices with their rows in that order. Ties keep their places."""
    keys, matrices = list(keys), [list(matrix) for matrix in matrices]
    for end in range(len(keys), 1, -1):
        for p in range(end - 1):
            swap = keys[p + 1] < keys[p]
            keys[p], keys[p + 1] = qd.select(swap, keys[p + 1], keys[p]), qd.select(swap, keys[p], keys[p + 1])
            for rows in matrices:
                rows[p], rows[p + 1] = qd.select(swap, rows[p + 1], rows[p]), qd.select(swap, -rows[p], rows[p + 1])
    return [numeric(items) for items in (keys, *matrices)]


def oriented(*bases) -> list:
    """Turns the rows of the first basis towards a fixed direction, and those of the others with them.

    Their signs otherwise depend on how many passes rounding has allowed, and an adjoint must find the same ones again.
    The last row keeps the handedness. The direction is irrational, so that no simple vector lies square to it.
    """
    flips = [row.dot(numeric([0.7548776662**k for k in range(row.n)])) < 0 for row in list(bases[0])[:-1]]
    last = flips[0]
    for flip in flips[1:]:
        last = last != flip
    return [
        numeric([qd.select(flip, -row, row) for flip, row in zip([*flips, last], basis, strict=True)])
        for basis in bases
    ]


def composed(values, basis):
    """The matrix with these eigenvalues, and the rows of `basis` as eigenvectors. It is exactly symmetric."""
    axes = basis.transpose()
    return mirrored(numeric([values * axis for axis in axes]) @ basis)


def mirrored(matrix):
    """Copies the lower triangle to the upper, which then need not be computed."""
    return numeric([[matrix[max(i, j), min(i, j)] for j in range(matrix.n)] for i in range(matrix.n)])
