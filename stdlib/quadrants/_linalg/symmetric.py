"""The eigenvalues and eigenvectors of symmetric matrices, by Jacobi's method.

Invariant: the eigenvectors are a product of rotations, so they are orthogonal however close the eigenvalues lie.
"""

import quadrants as qd
from _qdc import dtype_of, numeric

from . import derivatives
from .rotations import composed, jacobi_rotation, max_passes, mirrored, neighbours, oriented, rotated, sorted_by
from .scaling import detached, epsilon


def eigenpairs(a, scale) -> tuple:
    values, basis = sorted_by(*_diagonalised(detached(a)))
    values, vectors = derivatives.of_eigenpairs(a, values, oriented(basis)[0].transpose())
    return values * scale, vectors


def nearest_semidefinite(a, scale):
    values, basis = _diagonalised(detached(a))
    return derivatives.of_semidefinite(a, values, basis.transpose(), composed(qd.max(values, 0), basis)) * scale


@qd.func
def _diagonalised(matrix):
    """The eigenvalues of the symmetric part of `matrix`, in no order, and its eigenvectors as rows."""
    n = qd.static(matrix.n)
    a = mirrored(matrix + matrix.transpose()) * 0.5
    basis = qd.Matrix.identity(dtype_of(a), n)
    tolerance = epsilon(a, 2) / 4 * a.norm_sqr()
    passes = 0
    while (_below_diagonal(a).norm_sqr() > tolerance) & (passes < max_passes(n)):
        for p, q in qd.static(neighbours(n)):
            rotation = jacobi_rotation(a[p, p], a[q, p], a[q, q], tolerance / 16)
            a, basis = _annihilated(a, p, q, rotation), rotated(basis, p, q, rotation)
        passes += 1
    return qd.Vector([a[i, i] for i in range(n)]), _renormalised(basis)


def _renormalised(basis):
    """Each rotation's rounding stretches its rows a little. One Newton step takes them back to unit length."""
    return numeric([row + row * (0.5 - 0.5 * row.norm_sqr()) for row in basis])


def _below_diagonal(a):
    return numeric([a[i, j] for i in range(a.n) for j in range(i)])


def _annihilated(a, p: int, q: int, rotation):
    """Rotates the rows and the columns. Where they cross, Rutishauser's update rounds less than rotating twice."""
    turned = rotated(a, p, q, rotation)
    rows = [[turned[j, i] if j in (p, q) else turned[i, j] for j in range(a.n)] for i in range(a.n)]
    shift = a[q, p] * rotation[0] / rotation[1]
    rows[p][p], rows[q][p], rows[q][q] = a[q, q] + shift, 0, a[p, p] - shift
    return mirrored(numeric(rows))
