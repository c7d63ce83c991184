"""Kernels whose arguments overlap in part or are very large, for test_memory.py."""

import quadrants as qd

Ints = qd.types.NDArray[qd.i32, 1]

state = qd.field(qd.i32, shape=1003)


@qd.kernel
def add_to_both(a: Ints, b: Ints):
    for i in a:
        a[i] += 1
        b[i] += i


@qd.kernel
def add_and_total(a: Ints, total: qd.types.NDArray[qd.i32, 0]):
    for i in a:
        a[i] += 1
        total[None] += i


@qd.kernel
def shift(a: Ints, b: Ints):
    qd.loop_config(serialize=True)
    for i in a:
        b[i] = a[i] + a[1]


@qd.kernel
def as_reals(a: Ints, reals: qd.types.NDArray[qd.f32, 1]):
    for i in a:
        a[i] = 0x3F800000
        reals[i] = reals[i] + i
        a[i] = a[i] + 1


@qd.kernel
def as_bytes(a: Ints, parts: qd.types.NDArray[qd.u8, 2]):
    for i in a:
        before = a[i]
        parts[i, 1] = qd.u8(7)
        a[i] = a[i] + before
        parts[i, 3] = parts[i, 1]


@qd.kernel
def as_vectors(a: Ints, triples: qd.types.NDArray[qd.math.ivec3, 1]):
    for i in triples:
        before = triples[i]
        a[3 * i + 1] += 5
        triples[i] += before + triples[i].yzx


@qd.kernel
def as_field(a: Ints):
    for i in a:
        state[i] = i
        a[i] = a[i] + 1
        state[i] = state[i] * 2
    for i in a:
        state[i] += 1
        a[a.shape[0] - 1 - i] += i


@qd.kernel
def far_rows(x: qd.types.NDArray[qd.u8, 2], rows: Ints, out: Ints):
    for i in rows:
        x[rows[i], i] += qd.u8(3)
        out[i] = x[rows[i], i]
    for j in rows:
        x[x.shape[0] - 2, j] = qd.u8(j)


@qd.kernel
def far_elements(x: qd.types.NDArray[qd.math.ivec4, 1], places: Ints):
    for i in places:
        x[places[i]] = x[places[i]] + i
    for i in range(x.shape[0] - 40, x.shape[0] - 20):
        x[i] = qd.math.ivec4(7)
