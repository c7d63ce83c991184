import quadrants as qd

Matrix = qd.types.NDArray[qd.f32, 2]


@qd.kernel
def outside_a_loop():
    qd.simt.block.sync()


@qd.kernel
def tile_in_a_small_block():
    qd.loop_config(block_dim=8)
    for _ in range(8):
        qd.simt.Tile16x16.zeros()


@qd.kernel
def open_slice(a: Matrix):
    for _ in range(16):
        tile = qd.simt.Tile16x16.zeros()
        tile[:] = a[:, 0:16]


@qd.kernel
def added_product(a: Matrix):
    for _ in range(16):
        tile = qd.simt.Tile16x16.zeros()
        tile += qd.outer(a[0:16, 0], a[0:16, 1])


@qd.kernel
def wide_group(a: Matrix):
    for i in range(64):
        a[i, 0] = qd.simt.subgroup.reduce_add_tiled(a[i, 1], 4)
