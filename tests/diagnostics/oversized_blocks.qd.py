import quadrants as qd

Floats = qd.types.NDArray[qd.f32, 1]


@qd.kernel
def threads(x: Floats):
    qd.loop_config(block_dim=2048)
    for _ in x:
        qd.simt.block.sync()


@qd.kernel
def memory(x: Floats):
    for i in x:
        shared = qd.simt.block.SharedArray((1024, 1024), qd.f32)
        shared[i, i] = x[i]
        qd.simt.block.sync()
        x[i] = shared[0, i]
