"""The uses of `f16` whose results the conformance corpus cannot state, for test_half.py."""

import quadrants as qd

Halves = qd.types.NDArray[qd.f16, 1]


@qd.kernel
def draw(uniform: qd.types.NDArray[qd.f32, 1], normal: qd.types.NDArray[qd.f32, 1]):
    for i in uniform:
        uniform[i], normal[i] = qd.random(qd.f16), qd.randn(qd.f16)


@qd.kernel
def echo(x: qd.f16) -> qd.f16:
    return x


@qd.kernel
def swap(x: Halves, found: Halves):
    for i in x:
        found[i] = qd.atomic_cas(x[i // 2 * 2], qd.f16(1.5), qd.f16(-2.0))
    for i in range(x.shape[0] // 2):
        qd.atomic_mul(x[1], qd.f16(-1.0))
        qd.atomic_exchange(x[3], qd.f16(i >= 0))
