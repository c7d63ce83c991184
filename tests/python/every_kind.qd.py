"""An entry or a field of each kind that bindings can describe."""

from dataclasses import dataclass

import quadrants as qd
from qdc.compose import extent

__all__ = [
    *("saxpy", "echo", "trace", "turn", "numbers", "inflate", "drift", "store", "greet", "positive"),
    *("grid", "halo", "total", "balls"),
]

Floats = qd.types.NDArray[qd.f32, 1]


@qd.dataclass
class Ball:
    centre: qd.math.vec2
    radius: qd.f32


@qd.dataclass
class Pair:
    ball: Ball
    count: qd.i32


@dataclass
class State:
    position: Floats
    unused: Floats
    velocity: Floats


@dataclass
class World:
    state: State
    dt: float


grid = qd.Vector.field(3, qd.f32, shape=(extent("rows", 7), 4))
halo = qd.field(qd.i32, shape=4, offset=-1)
total = qd.field(qd.i32, shape=())
balls = Ball.field(shape=3)


@qd.kernel
def saxpy(a: qd.f32, x: Floats, y: Floats):
    """Add `a` times `x` to `y`."""
    for i in x:
        y[i] += a * x[i]


@qd.kernel
def echo(written: Floats, read: Floats) -> qd.f32:
    for i in written:
        written[i] = 7
    heard = 0.0
    for i in read:
        heard += read[i]
    return heard


@qd.kernel
def trace(cells: qd.types.NDArray[qd.math.vec3, 2]) -> qd.math.vec3:
    along = qd.Vector([0.0, 0.0, 0.0])
    for i in range(min(cells.shape[0], cells.shape[1])):
        along += cells[i, i]
    return along


@qd.kernel
def turn(m: qd.types.matrix(5, 2, qd.i32), v: qd.types.vector(2, qd.i32)) -> qd.types.vector(5, qd.i32):
    return m @ v


@qd.kernel
def numbers(
    a: qd.u1, b: qd.i8, c: qd.i16, d: qd.i64, e: qd.u8, f: qd.u16, g: qd.u32, h: qd.u64, i: qd.f16, j: qd.f64
) -> tuple[qd.u1, qd.i64, qd.u64, qd.f16, qd.f64]:
    return not a, d + b + c, h + e + f + g, i + i, j / 2


@qd.kernel
def inflate(like: Ball) -> Pair:
    for i in balls:
        balls[i] = Ball(like.centre, like.radius + i)
    return Pair(balls[2], 3)


@qd.kernel
def drift(world: World, ignored: State):
    for i in world.state.position:
        world.state.position[i] += world.dt * world.state.velocity[i]


@qd.kernel
def store(value: qd.types.NDArray[qd.i32, 0]):
    total[None] = value[None]
    for i in halo:
        halo[i] = i


@qd.kernel
def greet():
    print("hello", total[None])


def positive(n: int = 1) -> int:
    if n <= 0:
        raise ValueError(f"{n} is not positive")
    return n
