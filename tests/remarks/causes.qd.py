import quadrants as qd

Reals = qd.types.NDArray[qd.f32, 1]
Integers = qd.types.NDArray[qd.i32, 1]


@qd.func
def wave(x):
    return qd.sin(x) * qd.exp(-x)


@qd.kernel
def gathers(x: Reals, rows: qd.types.NDArray[qd.f32, 2], frames: qd.types.NDArray[qd.math.mat4, 1], out: Reals):
    for i in out:
        total = wave(x[i])
        total += wave(x[2 * i])
        total += wave(rows[i, 0])
        total += wave(frames[i][0, 0])
        out[i] = total


@qd.kernel
def reduction(x: Reals) -> qd.f32:
    total = 0.0
    for i in x:
        total += x[i]
    return total


@qd.kernel
def lock(locks: Integers, x: Reals):
    for i in x:
        while qd.atomic_max(locks[i % 4], 1) == 1:
            pass
        qd.atomic_min(locks[i % 4], 0)


@qd.kernel
def blocks(x: Reals):
    qd.loop_config(block_dim=32)
    for i in x:
        shared = qd.simt.block.SharedArray((32,), qd.f32)
        shared[i % 32] = x[i]
        qd.simt.block.sync()
        x[i] = shared[31 - i % 32]


@qd.kernel
def shared_vertices(vertex: Integers, x: Reals):
    for i in vertex:
        x[vertex[i]] = wave(x[vertex[i]])
