import quadrants as qd


@qd.kernel
def wave(x: qd.f32, is_even: qd.i32) -> qd.f32:
    return (qd.cos if is_even else qd.sin)(x)
