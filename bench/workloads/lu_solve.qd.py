import quadrants as qd

N = 24

Matrices = qd.types.NDArray[qd.f32, 3]
Vectors = qd.types.NDArray[qd.f32, 2]


@qd.kernel
def assemble(matrix: Matrices, rhs: Vectors, a: Matrices, x: Vectors):
    """Copy the systems, because solving them destroys them."""
    for b in range(a.shape[0]):
        for i in range(N):
            x[b, i] = rhs[b, i]
            for j in range(N):
                a[b, i, j] = matrix[b, i, j]


@qd.kernel
def solve(a: Matrices, x: Vectors):
    """Gaussian elimination with partial pivoting. `x` holds the right-hand sides, and then the solutions."""
    for b in range(a.shape[0]):
        for k in range(N):
            pivot = k
            for i in range(k + 1, N):
                if abs(a[b, i, k]) > abs(a[b, pivot, k]):
                    pivot = i
            if pivot != k:
                for j in range(k, N):
                    a[b, k, j], a[b, pivot, j] = a[b, pivot, j], a[b, k, j]
                x[b, k], x[b, pivot] = x[b, pivot], x[b, k]
            for i in range(k + 1, N):
                factor = a[b, i, k] / a[b, k, k]
                for j in range(k + 1, N):
                    a[b, i, j] -= factor * a[b, k, j]
                x[b, i] -= factor * x[b, k]
        for back in range(N):
            i = N - 1 - back
            s = x[b, i]
            for j in range(i + 1, N):
                s -= a[b, i, j] * x[b, j]
            x[b, i] = s / a[b, i, i]
