import quadrants as qd


@qd.kernel
def synchronise(a: qd.types.NDArray[qd.i32, 1]):
    qd.simt.warp.sync(3)
