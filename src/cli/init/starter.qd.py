import quadrants as qd


@qd.kernel
def saxpy(a: qd.f32, x: qd.types.NDArray[qd.f32, 1], y: qd.types.NDArray[qd.f32, 1]):
    """Adds `a` times `x` to `y`."""
    for i in range(min(x.shape[0], y.shape[0])):
        y[i] += a * x[i]
