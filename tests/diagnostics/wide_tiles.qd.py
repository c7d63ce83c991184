import quadrants as qd
from quadrants.lang.simt import block, subgroup


@qd.kernel
def tiles_on_their_own_paths(x: qd.types.NDArray[qd.f32, 3]):
    for i in range(x.shape[0] * 32):
        tile = qd.simt.Tile16x16.zeros()
        for _ in range(i // 32):
            tile -= qd.outer(1.0, 1.0)
        x[i // 32, 0:16, 0:16] = tile


@qd.kernel
def a_lane_for_a_row(x: qd.types.NDArray[qd.f32, 2]):
    qd.loop_config(block_dim=16)
    for _ in range(16):
        tile = qd.simt.Tile16x16.zeros()
        tile.cholesky_(subgroup.invocation_id() + 1.0)
        x[0:16, 0:16] = tile


@qd.kernel
def a_walk_through_shared_memory_is_fine(x: qd.types.NDArray[qd.f32, 2]):
    qd.loop_config(block_dim=16)
    for _ in range(16):
        tile, walked, at = qd.simt.Tile16x16.zeros(), block.SharedArray(16, qd.i32), 0
        while walked[at] > at:
            at = walked[at]
        tile -= qd.outer(x[0:16, at], x[0:16, 0])
        x[0:16, 0:16] = tile
