"""Kernels for the interpreter's warnings. A comment gives the whole message of the one that its line draws."""

import quadrants as qd

Floats = qd.types.NDArray[qd.f32, 1]
grid = qd.field(qd.f32, (3, 4))
lock = qd.field(qd.i32, ())


@qd.kernel
def shift(x: Floats):
    for i in range(1, x.shape[0]):
        left = x[i - 1]  # iteration 2 reads element [1] of `x`, which iteration 1 writes
        x[i] = left


@qd.kernel
def pull(x: Floats):
    for i in range(x.shape[0] - 1):
        right = x[i + 1]
        x[i] = right  # iteration 1 writes element [1] of `x`, which iteration 0 reads


@qd.kernel
def collide(x: Floats):
    for i, j in qd.ndrange((1, 3), 4):
        grid[1, j] = i - 1  # iteration (2, 0) writes element [1, 0] of `grid`, which iteration (1, 0) writes


@qd.kernel
def peek(x: Floats):
    for i in range(1, x.shape[0]):
        x[i] = x[0]  # iteration 2 reads element [0] of `x`, which iteration 1 updates
        x[0] += 1


@qd.func
def rotate(x: qd.template(), waits: qd.template()):
    qd.loop_config(block_dim=4)
    for i in range(8):
        ring = qd.simt.block.SharedArray((4,), qd.f32)
        ring[i % 4] = x[i] + 1
        if qd.static(waits):
            qd.simt.block.sync()
        x[i] = ring[(i + 3) % 4]  # iteration 1 reads a shared array, which iteration 0 writes


@qd.kernel
def no_barrier(x: Floats):
    rotate(x, False)


@qd.kernel
def barrier(x: Floats):
    rotate(x, True)


@qd.kernel
def harmless(x: Floats):
    for i in x:
        own = qd.Vector([x[i], 1.0])
        own[i % 2] += qd.random()
        grid[0, 0] = 1
        grid[1, i % 2] += own.sum()
        print(i)
    for i in x:
        x[i] = grid[1, 0]


@qd.kernel
def locked(x: Floats):
    for i in x:
        while qd.atomic_or(lock[None], 1) == 1:
            pass
        grid[0, 0] = grid[0, 0] * 2 + x[i]
        qd.atomic_and(lock[None], 0)


@qd.func
def root(value):
    return qd.sqrt(value)  # `sqrt(-1.0)` makes the first NaN, in iteration 3


@qd.kernel
def roots(x: Floats):
    for i in x:
        x[i] = root(2 - x[i]) * 2 + qd.log(4 - x[i])


@qd.kernel
def cancel(x: Floats):
    for i in range(2):
        grid[0, 0] += (i - 0.5) / x[0]  # `add(-inf, inf)` makes the first NaN, in iteration 1


@qd.kernel
def given_nan(x: Floats):
    for i in x:
        x[i] = x[i] + qd.math.nan
