"""What the tests of gdb and perf step through. They find lines by their text."""

import quadrants as qd

scale = qd.field(qd.f32, 2)


@qd.func
def clamp(value, top):
    clamped = value
    if value > top:
        clamped = top
    return clamped


@qd.kernel
def shade(x: qd.types.NDArray[qd.f32, 1], top: qd.f32):
    twice = top * 2
    for i in range(x.shape[0]):
        pair = qd.Vector([x[i], twice])
        y = clamp(pair.sum(), top * 3)
        is_odd = i % 2 == 1
        x[i] = y + scale[1] + is_odd


@qd.kernel
def spin(n: int) -> qd.f32:
    total = 0.0
    for i in range(64):
        angle = qd.f32(i)
        for _ in range(n):
            angle = qd.cos(angle)
        total += angle
    return total
