import quadrants as qd


@qd.kernel
def work(narrow: qd.types.NDArray[qd.u8, 1], reals: qd.types.NDArray[qd.f32, 1], count: qd.i64, wide: qd.f64):
    for i in range(count):
        total = 0
        total += reals[i]
        narrow[i] = total
        reals[i] = wide
        narrow[i] = 255
        narrow[i] = qd.u8(total)
        reals[i] = total
    for _ in range(wide):
        qd.atomic_max(narrow[0], wide)
