import quadrants as qd

SIZE = 16
Tile = qd.simt.Tile16x16 if SIZE == 16 else qd.simt.Tile32x32


@qd.kernel
def eliminate(a: qd.types.NDArray[qd.f32, 3]):
    """Uses each op of a tile."""
    qd.loop_config(block_dim=SIZE)
    for _ in range(SIZE):
        diagonal, below = Tile.zeros(), Tile.zeros()
        diagonal[:] = a[0, 0:SIZE, 0:SIZE]
        below[:] = a[1, 0:SIZE, 0:SIZE]
        diagonal.cholesky_(1e-9)
        below -= qd.outer(a[2, 0:SIZE, 0], a[2, 0 : SIZE - 3, 1])
        diagonal.solve_triangular_(below)
        a[0, 0:SIZE, 0:SIZE] = diagonal
        a[1, 0:SIZE, 0:SIZE] = below
