"""Kernels whose results depend on the order of their iterations, unless they are built with `--deterministic`."""

import quadrants as qd

Floats = qd.types.NDArray[qd.f32, 1]
Ints = qd.types.NDArray[qd.i32, 1]


@qd.kernel
def total(x: Floats, keys: Ints, out: Floats):
    for i in range(x.shape[0]):
        out[0] += x[i]


@qd.kernel
def rows(x: Floats, keys: Ints, out: Floats):
    sums = qd.Vector([0.0, 0.0])
    largest = 0.0
    for i, j in qd.ndrange((1, x.shape[0] // 37), (2, 37)):
        value = x[i * 37 + j]
        if value > 0:
            sums += qd.Vector([value, qd.sqrt(value)])
        qd.atomic_max(largest, value)
    out[0], out[1], out[2] = sums[0], sums[1], largest


@qd.kernel
def scatter(x: Floats, keys: Ints, out: Floats):
    for i in range(x.shape[0]):
        out[keys[i]] += x[i]
        out[keys[i] + 1] -= x[i] * 0.5


@qd.kernel
def select(x: Floats, keys: Ints, out: Floats):
    count = 0
    for i in range(x.shape[0]):
        if keys[i] == 3:
            out[qd.atomic_add(count, 1)] = x[i]


@qd.kernel
def blocks(x: Floats, keys: Ints, out: Floats):
    qd.loop_config(block_dim=64)
    for i in range(x.shape[0] // 64 * 64):
        sums = qd.simt.block.SharedArray((2,), qd.f32)
        if i % 64 < 2:
            sums[i % 64] = 0.0
        qd.simt.block.sync()
        sums[i % 2] += x[i]
        sums[0] += x[i] * 0.5
        qd.simt.block.sync()
        if i % 64 == 0:
            out[0] += sums[0] + sums[1]


@qd.kernel
def both(x: Floats, keys: Ints, out: Floats):
    """Its updates meet only if `x` and `out` overlap."""
    for i in range(x.shape[0]):
        x[i] += 0.1
        out[i] += 1000.3


@qd.kernel
def histogram(x: Floats, keys: Ints, out: Floats):
    """Integers add in any order."""
    for i in range(x.shape[0]):
        keys[i % 7] += 1
