"""Functions from `x` to `y`, which between them use every differentiable op, the library, and each shape of control."""

import quadrants as qd
from quadrants import math as glsl

real = qd.f32
qd.init(default_fp=real)

# More than a vector of lanes, so that some are masked.
N, INPUTS, OUTPUTS = 19, 6, 64
BOTH = {"needs_grad": True, "needs_dual": True}


@qd.dataclass
class Body:
    position: glsl.vec2
    mass: real
    kind: qd.i32


x = qd.field(real, (N, INPUTS), **BOTH)
y = qd.field(real, (N, OUTPUTS), **BOTH)
work = qd.field(real, (N, INPUTS), **BOTH)
bodies = Body.field(N, **BOTH)
unused = qd.field(real, (), needs_dual=True)

KERNELS = []


def case(function):
    KERNELS.append(qd.kernel(function))
    return KERNELS[-1]


def flat(results):
    if isinstance(results, (list, tuple)):
        return [number for result in results for number in flat(result)]
    return flat(results.to_list()) if hasattr(results, "to_list") else [results]


@qd.func
def give(i, results: qd.template()):
    for k, number in qd.static(enumerate(flat(results))):
        y[i, k] = number


def row(i):
    return [x[i, k] for k in range(INPUTS)]


def matrix(i, n):
    """Well conditioned, with values that lie apart."""
    return qd.Matrix([[x[(i + r) % N, c] * 0.25 + (1.0 + r) * (r == c) for c in range(n)] for r in range(n)])


@case
def arithmetic():
    for i in range(N):
        a, b, c, *_ = row(i)
        give(i, [-a, abs(a), a + b, a - b, a * b, a * b + c, a / (b + 2), 1 / (a + 2), min(a, b), max(a, b, c)])


@case
def remainders_and_powers():
    for i in range(N):
        a, b, *_ = row(i)
        powers = [(a + 2) ** b, a**3, (a + 2) ** -2, (a + 2) ** 0.5, 2.5**b, a ** (i % 4)]
        give(i, [qd.raw_mod(7 * a, b + 2), (7 * a) % (b + 2), (7 * a) % (b - 2), powers])


@case
def elementary_functions():
    for i in range(N):
        a, b, *_ = row(i)
        give(
            i,
            [
                [qd.sqrt(a + 2), qd.rsqrt(a + 2), qd.exp(a), qd.log(a + 2), qd.sin(3 * a), qd.cos(3 * a), qd.tan(a)],
                [qd.tanh(2 * a), qd.asin(a * 0.9), qd.acos(a * 0.9), qd.atan2(a, b)],
            ],
        )


@case
def steps_and_casts():
    for i in range(N):
        a, b, *_ = row(i)
        steps = [qd.floor(3 * a), qd.ceil(3 * a), qd.round(3 * a), (3 * a) // (b + 2), int(3 * a), a < b]
        give(i, [[b * step for step in steps], qd.select(a < b, a * a, b), qd.cast(a, real) * b])


@case
def scalar_library():
    for i in range(N):
        a, b, c, *_ = row(i)
        give(
            i,
            [
                [glsl.clamp(a, -0.5, b + 1), glsl.mix(a, b, c), glsl.smoothstep(-1.5, b + 2, a), glsl.fract(3 * a)],
                [glsl.mod(5 * a, b + 2), glsl.degrees(a) / 50, glsl.radians(a), glsl.log2(a + 2)],
                [glsl.step(a, b) * c, glsl.sign(a) * b],
            ],
        )


@case
def vector_library():
    for i in range(N):
        a, b, c, d, e, f = row(i)
        u, v = glsl.vec3(a, b, c + 2), glsl.vec3(d + 2, e, f)
        give(
            i,
            [
                [u.sum(), u.min(), u.max(), u.norm(), u.norm(0.1), u.norm_inv(), u.normalized(), u.dot(v), u.cross(v)],
                [u.xy.cross(v.zx), u.outer_product(v), glsl.distance(u, -v), glsl.reflect(u, glsl.normalize(v))],
                glsl.refract(u.normalized(), v.normalized(), 0.5 + a / 4),
            ],
        )


@case
def complex_library():
    for i in range(N):
        a, b, c, d, e, f = row(i)
        z, w = glsl.vec2(a + 2, b), glsl.vec2(c, d + 2)
        give(
            i,
            [
                [glsl.cmul(z, w), glsl.cconj(z), glsl.cdiv(z, w), glsl.cinv(z), glsl.cexp(z), glsl.clog(z)],
                [glsl.cpow(z, e), glsl.csqrt(z), glsl.vdir(f), glsl.rotation2d(f)],
                glsl.rotation3d(a, b, c) @ glsl.translate(d, e, f) @ glsl.scale(a, b, c),
                glsl.rot_by_axis(glsl.vec3(a + 2, b, c), d),
            ],
        )


@case
def matrix_library():
    for i in range(N):
        a, b = matrix(i, 3), matrix(i + 5, 3)
        small = [a.trace(), a.determinant(), a.frobenius_inner(b), qd.solve(a, b[0, :]), matrix(i, 2).inverse()]
        give(i, [small, a @ b.transpose(), a.inverse(), matrix(i, 4).inverse(), matrix(i, 4).determinant()])


@case
def singular_values():
    for i in range(N):
        give(i, [qd.svd(matrix(i, 2) * 100)[0], qd.svd(matrix(i, 2)), qd.svd(matrix(i, 3))])


@case
def polar_factors():
    for i in range(N):
        mirror = qd.Matrix.diag(3, 1.0)
        mirror[0, 0] = -1.0
        give(i, [qd.polar_decompose(it) for it in (matrix(i, 2), matrix(i, 3), mirror @ matrix(i, 3))])


@case
def eigenvalues():
    for i in range(N):
        indefinite = matrix(i, 3) - qd.Matrix.diag(3, 1.5)
        turning = matrix(i, 2) + qd.Matrix([[0, 3], [-3, 0]])
        give(i, [qd.sym_eig(matrix(i, 2)), qd.sym_eig(matrix(i, 3)), qd.make_spd(indefinite), qd.eig(turning)])


@case
def branches():
    for i in range(N):
        a, b, c, *_ = row(i)
        t = a
        if a > 0:
            t = qd.sqrt(a) * b
            if b > c:
                t *= t
        elif i % 3 == 0:
            t = qd.log(-a) + c
        y[i, 0] = t
        # The arm that is not taken has a derivative that is NaN.
        y[i, 1] = qd.select(a > 0, qd.sqrt(a), 0.0) + (qd.log(b) if b > 0 else b)


@case
def nested_loops():
    for i in range(N):
        a, b = x[i, 0], x[i, 1]
        for j in range(i % 5):
            for k in range(j, i % 7):
                a, b = qd.sin(a * b + x[k, j]), a + 0.3 * b
            b *= qd.cos(a)
        give(i, [a, b])


@case
def leaving_loops():
    for i in range(N):
        v, count = x[i, 0] + 2, 0
        while True:
            count += 1
            if count % 3 == 0:
                continue
            v = v * (0.7 + 0.1 * x[count % N, 1])
            if v < 0.2:
                break
            for k in range(INPUTS):
                if x[i, k] > 0.5:
                    break
                v += 0.01 * v * x[i, k]
        y[i, 0] = v


@case
def indexed_locals():
    for i in range(N):
        v, m = qd.Vector(row(i)), matrix(i, 3)
        for k in range(i % 8):
            at = (i + k * k) % INPUTS
            v[at] = qd.tanh(v[at] * v[(at + 1) % INPUTS] + m[k % 3, at % 3])
            if v[at] > 0:
                m[at % 3, k % 3] *= v[k % INPUTS]
        give(i, [v, m])


@case
def gather_and_scatter():
    for i, k in qd.ndrange(N, INPUTS):
        cell = int((x[i, k] + 1) * 4)
        work[cell, k] += x[i, k] * x[cell, (k + 1) % INPUTS]
        work[cell + 1, 0] -= qd.sin(x[i, k])
    for i in range(N):
        y[i % 4, 0] += work[i, i % INPUTS] * work[(3 * i) % N, 0]


@case
def serial_code_between_loops():
    total, gain = 0.0, qd.exp(x[0, 0])
    for i in range(N):
        total += x[i, 1] * gain
    mean = total / N
    if mean < 10:
        for k in range(3):
            mean = qd.sin(mean + x[k, 2])
    spread = 0.0
    for i in range(N):
        spread += (x[i, 1] - mean) ** 2
    for i in range(N):
        y[i, 0] = (x[i, 1] - mean) * qd.rsqrt(spread)
    y[0, 1] = total * spread


@case
def extrema():
    largest = -10.0
    for i in range(N):
        qd.atomic_max(largest, x[i, 0] * x[i, 1])
        qd.atomic_min(y[i % 3, 1], x[i, 2] * x[i, 3] - 1)
    for i in range(N):
        y[i, 0] = qd.exp(x[i, 0] - largest)


@case
def recurrence_in_memory():
    for i in range(N):
        work[i, 0] = x[i, 0]
        for k in range(1, INPUTS):
            work[i, k] = qd.sin(work[i, k - 1]) * x[i, k]
    qd.loop_config(serialize=True)
    for i in range(1, N):
        y[i, 0] = qd.tanh(y[i - 1, 0] + work[i, INPUTS - 1])


@case
def stores_that_replace():
    for i in range(N):
        y[i, 0] = x[i, 0]
        y[i, 1] = x[i, 1]
        y[i, 2] = x[i, 2]
    for i in range(N):
        if i % 2:
            y[i, 0] = 3.0
        y[i, 1] = 2 * y[i, 1] + x[i, 3]
        y[i, 2] *= 0.5


@qd.func
def heavier(body: Body, factor):
    body.mass *= factor
    return body


@case
def structs():
    for i in range(N):
        bodies[i] = Body(glsl.vec2(x[i, 0], x[i, 1]), x[i, 2] + 2, i % 2)
    for i in range(N):
        body = bodies[(i + 1) % N]
        for _ in range(body.kind + 1):
            body = heavier(body, body.position.norm())
        give(i, [body.position * body.mass, bodies[i].mass])


@case
def inner_loop_that_ignores_what_it_starts_with():
    for i in range(N):
        v = x[i, 0]
        for _ in range(3):
            for k in range(3):
                v = x[i, 1] * x[i, 2]
                if k == i:
                    break
            v = v * v
        y[i, 0] = v


@qd.real_func
def chebyshev(n: qd.i32, v: real) -> real:
    if n < 2:
        return v if n else 1.0
    return 2 * v * chebyshev(n - 1, v) - chebyshev(n - 2, v)


@case
def recursion():
    for i in range(N):
        y[i, 0] = chebyshev(i % 5, x[i, 0])


def tangent(which: int):
    """The host sets `x.dual`."""
    with qd.ad.FwdMode(loss=y, param=unused, clear_gradients=False):
        for position, kernel in enumerate(KERNELS):
            if which == position:
                kernel()


__all__ = ["x", "y", "work", "bodies", "tangent", *[kernel.__name__ for kernel in KERNELS]]
