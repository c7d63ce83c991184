import quadrants as qd


@qd.kernel
def hoard(x: qd.types.NDArray[qd.f32, 1]):
    for i in range(128):
        shared = qd.simt.block.SharedArray((100_000,), qd.f32)
        shared[i * 700] = x[i]
        qd.simt.block.sync()
        x[i] = shared[(127 - i) * 700]
