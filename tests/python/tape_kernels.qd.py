"""Tapes, long loops, overwrites, and the ways in which a program steers its own gradients."""

import dataclasses

import quadrants as qd

N, STEPS = 5, 12
Line = qd.types.ndarray(qd.f32, 1, needs_grad=True)
Plain = qd.types.NDArray[qd.f32, 1]

x = qd.field(qd.f32, N, needs_grad=True)
y = qd.field(qd.f32, N, needs_grad=True)
path = qd.field(qd.f32, (STEPS + 1, N), needs_grad=True)
loss = qd.field(qd.f32, (), needs_grad=True)
target = qd.field(qd.i32, N)
matrices = qd.Matrix.field(3, 3, qd.f32, N, needs_grad=True)

placed, lazy = qd.field(qd.f32), qd.field(qd.f32)
qd.root.dense(qd.i, N).place(placed, placed.grad)
builder = qd.FieldsBuilder()
builder.dense(qd.i, N).place(lazy)
builder.lazy_grad()
builder.finalize()


@qd.kernel
def orbit(steps: qd.i32):
    for i in x:
        position, speed = x[i], 0.0
        for _ in range(steps + i):
            speed -= 1e-4 * qd.sin(position)
            position += 1e-4 * speed
        y[i] = position


@qd.kernel
def begin():
    for i in x:
        path[0, i] = x[i]


@qd.kernel
def step(t: qd.i32, gain: qd.f32, is_odd: qd.template()):
    for i in x:
        path[t + 1, i] = qd.sin(gain * path[t, i]) if qd.static(is_odd) else path[t, i] * path[t, (i + 1) % N] + gain


@qd.kernel
def score(t: qd.i32):
    for i in x:
        loss[None] += path[t, i] ** 2


def rollout(steps: int):
    begin()
    t = 0
    while True:
        if t == steps:
            break
        step(t, 1.0 + t / 8, t % 2 == 1)
        t += 1
        if t % 3 == 0:
            score(t)
    score(steps)


def rollout_to_target():
    rollout(target[0])


def differentiate(steps: int):
    with qd.ad.Tape(loss, validation=True):
        rollout(steps)
        return loss[None]


@qd.kernel
def descend():
    for i in x:
        x[i] -= 0.05 * x.grad[i]


def optimise(rounds: int):
    for _ in range(rounds):
        differentiate(4)
        descend()


@qd.kernel
def load(into: Line):
    for i in x:
        into[i] = x[i]


@qd.kernel
def bend(source: Line, into: Line):
    for i in source:
        into[i] = qd.sin(source[i]) + 0.5 * source[i]


@qd.kernel
def add_up(values: Line):
    for i in values:
        loss[None] += values[i]


def through_temporaries(steps: int):
    with qd.ad.Tape(loss):
        state = qd.ndarray(qd.f32, N, needs_grad=True)
        load(state)
        for _ in range(steps):
            following = qd.ndarray(qd.f32, N, needs_grad=True)
            bend(state, following)
            state = following
        add_up(state[1:])


def through_two_buffers(steps: int):
    a, b = qd.ndarray(qd.f32, N, needs_grad=True), qd.ndarray(qd.f32, N, needs_grad=True)
    with qd.ad.Tape(loss, validation=True):
        load(a)
        for _ in range(steps):
            bend(a, b)
            a, b = b, a
        add_up(a)


@qd.kernel
def square_into_target():
    qd.loop_config(serialize=True)
    for i in range(N - 1):
        x[target[i]] = x[i] * x[i]


def overwrite_within_a_kernel():
    with qd.ad.Tape(loss, validation=True):
        square_into_target()


@qd.kernel
def stopped():
    for i in x:
        product = x[i]
        if i % 2:
            qd.stop_grad(x)
            product *= x[i]
        y[i] = product * x[i]


@qd.kernel
def through_placed_fields():
    for i in x:
        placed[i] = 3 * x[i]
    for i in x:
        lazy[i] = placed[i] * placed[i]
    for i in x:
        y[i] = lazy[i]


@qd.data_oriented
class Scaler:
    def __init__(self, factor):
        self.factor = factor

    @qd.kernel
    def scale(self):
        for i in x:
            y[i] = self.factor * x[i]

    @qd.kernel
    def add_slope(self, t: qd.i32, weight: qd.f32):
        for i in x:
            x.grad[i] += path.grad[t, i] * weight

    @qd.ad.grad_replaced
    @qd.kernel
    def snap(self, t: qd.i32, weight: qd.f32):
        for i in x:
            path[t, i] = qd.floor(x[i] * self.factor)

    @qd.ad.grad_for(snap)
    def snap_backward(self, t, weight):
        self.add_slope(t, weight)


scaler = Scaler(4.0)


def method_gradient():
    scaler.scale()
    y.grad.fill(1)
    scaler.scale.grad()


def replaced_in_a_loop(steps: int):
    with qd.ad.Tape(loss):
        for t in range(steps):
            scaler.snap(t, weight=t + 1.0)
            score(t)


@dataclasses.dataclass
class Pair:
    source: Line
    into: Line


@qd.kernel
def cube(pair: Pair):
    for i in pair.source:
        pair.into[i] = pair.source[i] ** 3


def through_a_dataclass():
    pair = Pair(qd.ndarray(qd.f32, N, needs_grad=True), qd.ndarray(qd.f32, N, needs_grad=True))
    with qd.ad.Tape(loss):
        load(pair.source)
        cube(pair)
        add_up(pair.into)


@qd.kernel
def energies():
    """Each is a smooth function of the matrix, whether or not its values repeat."""
    for i in matrices:
        a = matrices[i]
        u, s, v = qd.svd(a)
        rotation, stretch = qd.polar_decompose(a)
        values, _ = qd.sym_eig(a)
        weights = qd.Matrix([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
        rebuilt = u @ s @ v.transpose() + rotation @ stretch + qd.make_spd(a)
        y[i] = rebuilt.frobenius_inner(weights) + (a - rotation).norm_sqr() + s.norm_sqr() + values.norm_sqr()


__all__ = [
    "x", "y", "path", "loss", "target", "matrices", "orbit", "rollout", "differentiate", "optimise",
    "through_temporaries", "through_two_buffers", "overwrite_within_a_kernel", "square_into_target", "stopped",
    "through_placed_fields", "method_gradient", "replaced_in_a_loop", "through_a_dataclass", "energies",
    "rollout_to_target",
]  # fmt: skip
