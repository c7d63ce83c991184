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


@qd.kernel
def subtract_products(
    x: qd.types.NDArray[qd.f32, 2], rows: int, start: int, end: int, out: qd.types.NDArray[qd.f32, 2]
):
    qd.loop_config(block_dim=SIZE)
    for _ in range(SIZE):
        total = Tile.eye()
        for k in range(start, end):
            total -= qd.outer(x[0:rows, k], x[0:SIZE, k])
        out[0:SIZE, 0:SIZE] = total
