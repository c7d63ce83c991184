import quadrants as qd

N = 92
TILE = qd.simt.Tile16x16.SIZE
TILES = -(-N // TILE)
LEAST_PIVOT = 1e-12
Matrices = qd.types.NDArray[qd.f32, 3]


@qd.kernel
def factor(a: Matrices, lower: Matrices):
    """Column by column of tiles, in registers. A tile above the diagonal is left as it was."""
    qd.loop_config(block_dim=TILE)
    for thread in range(a.shape[0] * TILE):
        b = thread // TILE
        for j in range(TILES):
            left = j * TILE
            diagonal = qd.simt.Tile16x16.eye(dtype=qd.f32)
            diagonal[:] = a[b, left : left + TILE, left : left + TILE]
            for k in range(left):
                column = lower[b, left : left + TILE, k]
                diagonal -= qd.outer(column, column)
            diagonal.cholesky_(LEAST_PIVOT)
            lower[b, left : left + TILE, left : left + TILE] = diagonal
            for i in range(j + 1, TILES):
                top = i * TILE
                below = qd.simt.Tile16x16.zeros(dtype=qd.f32)
                below[:] = a[b, top : top + TILE, left : left + TILE]
                for k in range(left):
                    below -= qd.outer(lower[b, top : top + TILE, k], lower[b, left : left + TILE, k])
                diagonal.solve_triangular_(below)
                lower[b, top : top + TILE, left : left + TILE] = below


@qd.kernel
def factor_plainly(a: Matrices, lower: Matrices):
    """One matrix for each iteration."""
    for b in range(a.shape[0]):
        for j in range(N):
            pivot = a[b, j, j]
            for k in range(j):
                pivot -= lower[b, j, k] ** 2
            pivot = qd.sqrt(qd.max(pivot, LEAST_PIVOT))
            lower[b, j, j] = pivot
            for i in range(j + 1, N):
                s = a[b, i, j]
                for k in range(j):
                    s -= lower[b, i, k] * lower[b, j, k]
                lower[b, i, j] = s / pivot
