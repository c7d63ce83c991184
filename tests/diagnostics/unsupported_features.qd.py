import quadrants as qd


@qd.kernel
def differentiate(a: qd.types.NDArray[qd.i32, 1]):
    a.grad[0] = 1


@qd.kernel
def synchronise(a: qd.types.NDArray[qd.i32, 1]):
    qd.simt.block.sync()
