import quadrants as qd


@qd.kernel
def work(a: qd.types.NDArray[qd.i32, 1]):
    a[0] = id(a)
