"""Each kind of parameter, result and field."""

from dataclasses import dataclass

import quadrants as qd
from qdc.compose import Bag, extent, per_cell, scalar

__all__ = ["drift", "measure", "heaviest", "pausing", "settle", "heights", "steps", "bodies", "soil"]

vec3 = qd.types.vector(3, qd.f32)
Spin = qd.types.struct(axis=vec3, rate=qd.f64)


@qd.dataclass
class Body:
    spin: Spin
    tag: qd.u8


@dataclass
class State:
    position: qd.types.NDArray[vec3, 1]
    velocity: qd.types.NDArray[vec3, 1]


@dataclass
class World:
    state: State
    dt: float


heights = qd.field(qd.f32, shape=(extent("rows", 2), 3))
steps = qd.field(qd.i64, shape=())
bodies = Body.field(shape=2)
soil = Bag(rain=scalar(qd.f64), depth=per_cell(qd.f32, 4))


@qd.kernel
def drift(world: World):
    """Move every point.

    Velocities stay as they are.
    """
    for i in world.state.position:
        world.state.position[i] += world.dt * world.state.velocity[i]


@qd.kernel
def measure(x: qd.types.NDArray[qd.f64, 2], turn: qd.math.mat2, along: vec3) -> tuple[qd.f64, bool, vec3]:
    return x[0, 0] * turn.trace(), x.shape[0] > 1, along


@qd.kernel
def heaviest(like: Body) -> Body:
    return Body(like.spin, bodies[0].tag)


@qd.kernel(graph=True, checkpoints=True)
def pausing(flag: qd.types.NDArray[qd.i32, 0]):
    with qd.checkpoint(1, yield_on=flag):
        steps[None] += 1


def settle(tolerance: float, limit: int = 100, floor: float = float("-inf")) -> int:
    return limit if tolerance > floor else 0
