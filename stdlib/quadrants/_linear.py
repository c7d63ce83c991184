"""Determinants, inverses and linear systems."""

from _qdc import cast, dtype_of, in_kernel, is_run_time, numeric, static

from ._decorators import func
from ._scalars import f16, f32, f64

# The work of expanding by minors grows as a factorial.
LARGEST_CLOSED_FORM = 4
# A determinant beyond this, or below its reciprocal, is near enough to the type's limits to have lost digits.
LARGEST_SAFE_DETERMINANT = {f16: 2.0**12, f32: 2.0**100, f64: 2.0**960}


def determinant(rows: list):
    if len(rows) < 2:
        return rows[0][0] if rows else 1
    total = rows[0][0] * determinant(_minor(rows, 0, 0))
    for i in range(1, len(rows)):
        term = rows[i][0] * determinant(_minor(rows, i, 0))
        total = total - term if i % 2 else total + term
    return total


def adjugate(rows: list):
    def cofactor(i: int, j: int):
        value = determinant(_minor(rows, i, j))
        return -value if (i + j) % 2 else value

    return numeric([[cofactor(j, i) for j in range(len(rows))] for i in range(len(rows))])


def inverse(a):
    """By cofactors, unless their products overflow or underflow."""
    volume = determinant(a.to_list())
    quotient = adjugate(a.to_list()) * (1 / volume)
    if a.n < 2 or not in_kernel() or not is_run_time(volume) or dtype_of(volume) not in LARGEST_SAFE_DETERMINANT:
        return quotient
    return _unless_extreme(quotient, a, abs(volume))


@func
def _unless_extreme(quotient, a, size):
    t = static(dtype_of(size))
    limit = static(LARGEST_SAFE_DETERMINANT[t])
    if not t(1 / limit) < size < t(limit):
        quotient = eliminate(a, cast(numeric([[i == j for j in range(a.n)] for i in range(a.n)]), t))
    return quotient


def _minor(rows: list, i: int, j: int) -> list:
    return [row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]]


@func
def eliminate(a, b):
    """Solves `a @ x = b` by Gaussian elimination with partial pivoting."""
    n = static(a.n)
    for k in static(range(n)):
        # Swapping as it searches leaves the largest pivot in row `k`, and keeps every index constant.
        for i in static(range(k + 1, n)):
            if abs(a[i, k]) > abs(a[k, k]):
                a[k, :], a[i, :] = a[i, :], a[k, :]
                b[k, :], b[i, :] = b[i, :], b[k, :]
        for i in static(range(k + 1, n)):
            factor = a[i, k] * (1 / a[k, k])
            a[i, :] -= factor * a[k, :]
            b[i, :] -= factor * b[k, :]
    for k in static(range(n - 1, -1, -1)):
        b[k, :] *= 1 / a[k, k]
        for i in static(range(k)):
            b[i, :] -= a[i, k] * b[k, :]
    return b
