import quadrants as qd


@qd.kernel
def work(a: qd.types.NDArray[qd.f32, 1]):
    for i in a:
        lost = qd.sqr(a[i])
        a[i] = lost + 1
        a[i, 0] = 2
    a[0] = qd.Vector([1.0, 2.0]).nrom()
