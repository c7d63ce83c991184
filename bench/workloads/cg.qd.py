import quadrants as qd

__all__ = ["solve"]

Grid = qd.types.NDArray[qd.f32, 2]


@qd.kernel
def laplacian(u: Grid, out: Grid):
    for i, j in qd.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        out[i, j] = 4.0 * u[i, j] - u[i - 1, j] - u[i + 1, j] - u[i, j - 1] - u[i, j + 1]


@qd.kernel
def dot(a: Grid, b: Grid) -> qd.f32:
    total = 0.0
    for i, j in qd.ndrange((1, a.shape[0] - 1), (1, a.shape[1] - 1)):
        total += a[i, j] * b[i, j]
    return total


@qd.kernel
def combine(a: qd.f32, x: Grid, b: qd.f32, y: Grid):
    for i, j in qd.ndrange((1, x.shape[0] - 1), (1, x.shape[1] - 1)):
        y[i, j] = a * x[i, j] + b * y[i, j]


def solve(x: Grid, b: Grid, tolerance: float) -> int:
    r, p, q = qd.ndarray(qd.f32, x.shape), qd.ndarray(qd.f32, x.shape), qd.ndarray(qd.f32, x.shape)
    combine(1.0, b, 0.0, r)
    combine(1.0, b, 0.0, p)
    combine(0.0, b, 0.0, x)
    residual, iterations = dot(r, r), 0
    enough = residual * tolerance * tolerance
    while residual > enough:
        laplacian(p, q)
        alpha = residual / dot(p, q)
        combine(alpha, p, 1.0, x)
        combine(-alpha, q, 1.0, r)
        previous, residual = residual, dot(r, r)
        combine(1.0, r, residual / previous, p)
        iterations += 1
    return iterations
