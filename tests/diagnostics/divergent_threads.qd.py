import quadrants as qd
from quadrants.lang.simt import block, subgroup

Floats = qd.types.NDArray[qd.f32, 1]


@qd.kernel
def by_data(x: Floats):
    for i in x:
        if x[i] > 0.0:
            block.sync()


@qd.kernel
def by_thread(x: Floats):
    for i in range(256):
        if block.thread_idx() % 2 == 0:
            x[i] = subgroup.shuffle_down(x[i], 2)


@qd.kernel
def perhaps(x: Floats, n: qd.i32):
    for i in x:
        if i < n:
            block.sync()


@qd.kernel
def whole_blocks_may_differ(x: Floats):
    qd.loop_config(block_dim=64)
    for i in x:
        if x[i // 64] > 0.0:
            block.sync()


@qd.kernel
def waiting_for_a_flag(x: qd.types.NDArray[qd.f32, 1]):
    for i in x:
        is_ready = block.SharedArray(1, qd.i32)
        if i % 128 == 127:
            is_ready[0] = 1
        while is_ready[0] == 0:
            pass
        x[i] = 1
