"""Each kind of gradient that a host program can meet. The loader's tests in every language share it."""

from dataclasses import dataclass

import quadrants as qd

__all__ = ["start", "thrust", "loss", "pair", "count", "beads", "odd", "wave"]
__all__ += ["begin", "step", "score", "rollout", "differentiate", "tally", "weigh"]
__all__ += ["layer", "layer_grad", "total", "stretch", "pull", "square_in_place", "filtered"]

N, LONGEST = 3, 8
Line = qd.types.ndarray(qd.f64, ndim=1, needs_grad=True)
Rows = qd.types.ndarray(qd.f64, ndim=2, needs_grad=True)
One = qd.types.ndarray(qd.f64, ndim=0, needs_grad=True)

start = qd.field(qd.f64, shape=N, needs_grad=True)
thrust = qd.field(qd.f64, shape=LONGEST, needs_grad=True)
path = qd.field(qd.f64, shape=(LONGEST + 1, N), needs_grad=True)
loss = qd.field(qd.f64, shape=(), needs_grad=True)
pair = qd.Vector.field(2, qd.f32, shape=(), needs_grad=True)
count = qd.field(qd.i32, shape=())
wave = qd.field(qd.f32, shape=2, offset=-1, needs_dual=True)
beads = qd.types.struct(mass=qd.f64, tag=qd.i32).field(shape=2, needs_grad=True)
odd = qd.types.struct(grad=qd.f32, tag=qd.i32).field(shape=2, needs_grad=True)


@qd.kernel
def begin():
    for i in start:
        path[0, i] = start[i]


@qd.kernel
def step(t: qd.i32):
    """Multiply by this step's thrust."""
    for i in range(N):
        path[t + 1, i] = path[t, i] * thrust[t]


@qd.kernel
def score(t: qd.i32):
    for i in range(N):
        loss[None] += path[t, i] ** 2


def rollout(steps: int = 2) -> int:
    begin()
    for t in range(steps):
        step(t)
    score(steps)
    return steps + 2


def differentiate(steps: int) -> None:
    with qd.ad.Tape(loss=loss):
        rollout(steps)


@qd.kernel
def tally() -> qd.i32:
    count[None] += 1
    return count[None]


@qd.kernel
def weigh(by: qd.types.vector(2, qd.f64)):
    for i in beads:
        loss[None] += beads[i].mass * (by[0] + by[1] * beads[i].tag)


@qd.kernel
def layer(w: Rows, x: Line, y: Line, bias: qd.f64):
    for r in y:
        acc = bias
        for c in range(x.shape[0]):
            acc += w[r, c] * x[c]
        y[r] = acc * acc


@qd.kernel
def layer_grad() -> qd.i32:
    return 7


@qd.kernel
def total(x: Line, tape: One):
    for i in x:
        tape[None] += x[i]


@qd.kernel
def stretch(x: Line, by: Line, mask: qd.types.NDArray[qd.i32, 1]):
    """It overwrites some of `x`, adds to some, and leaves the rest."""
    for i in x:
        if mask[i] == 0:
            x[i] = 3 * x[i] + by[i] ** 2
        elif mask[i] == 1:
            x[i] += by[i] ** 3


@dataclass
class Spring:
    length: Line
    energy: Line
    unused: Line


@dataclass
class Rig:
    spring: Spring
    stiffness: qd.f64


@qd.kernel
def pull(rig: Rig):
    for i in rig.spring.length:
        rig.spring.energy[i] += rig.stiffness * rig.spring.length[i] ** 2


@qd.kernel
def square_in_place():
    for i in start:
        start[i] = start[i] * start[i]


@qd.kernel
def keep(x: Line):
    for i in range(N):
        path[0, i] = x[i] ** 2


@qd.kernel
def release(y: Line):
    for i in range(N):
        y[i] = path[0, i] ** 2


def filtered(x: Line, y: Line) -> None:
    """Its adjoint needs a private field."""
    keep(x)
    release(y)
