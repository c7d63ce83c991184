import math

import quadrants as qd

__all__ = ["advance", "load", "position", "velocity"]

GRAINS = 32**3
LARGEST_RADIUS = 0.01
CELL = 2.0 * LARGEST_RADIUS
CELLS = 32
CAPACITY = 12  # grains in one cell
BOX = CELLS * CELL
DENSITY = 2500.0
STIFFNESS = 2e4
DASHPOT = 3.0
FRICTION = 0.4
GRAVITY = 9.81
DT = 1e-4

position = qd.Vector.field(3, qd.f32, shape=GRAINS)
velocity = qd.Vector.field(3, qd.f32, shape=GRAINS)
force = qd.Vector.field(3, qd.f32, shape=GRAINS)
radius = qd.field(qd.f32, shape=GRAINS)
cell_count = qd.field(qd.i32, shape=(CELLS, CELLS, CELLS))
cell_grains = qd.field(qd.i32, shape=(CELLS, CELLS, CELLS, CAPACITY))


@qd.func
def cell_of(x):
    return qd.math.clamp(qd.cast(x / CELL, qd.i32), 0, CELLS - 1)


@qd.func
def contact(overlap, normal, relative_velocity):
    """A spring and a dashpot along the normal, and a dashpot across it that Coulomb's law limits."""
    separating = relative_velocity.dot(normal)
    push = qd.max(STIFFNESS * overlap - DASHPOT * separating, 0.0)
    slip = relative_velocity - separating * normal
    return push * normal - qd.min(DASHPOT, FRICTION * push / slip.norm(1e-12)) * slip


@qd.kernel
def load(x: qd.types.NDArray[qd.math.vec3, 1], v: qd.types.NDArray[qd.math.vec3, 1], r: qd.types.NDArray[qd.f32, 1]):
    for i in position:
        position[i] = x[i]
        velocity[i] = v[i]
        radius[i] = r[i]


@qd.kernel
def fill_cells():
    for cell in qd.grouped(cell_count):
        cell_count[cell] = 0
    for i in position:
        cell = cell_of(position[i])
        slot = qd.atomic_add(cell_count[cell], 1)
        if slot < CAPACITY:
            cell_grains[cell, slot] = i


@qd.kernel
def compute_forces():
    for i in position:
        x, v = position[i], velocity[i]
        home = cell_of(x)
        low, high = qd.max(home - 1, 0), qd.min(home + 2, CELLS)
        total = qd.Vector.zero(qd.f32, 3)
        for a, b, c in qd.ndrange((low[0], high[0]), (low[1], high[1]), (low[2], high[2])):
            for slot in range(qd.min(cell_count[a, b, c], CAPACITY)):
                j = cell_grains[a, b, c, slot]
                if j != i:
                    offset = x - position[j]
                    distance = offset.norm()
                    overlap = radius[i] + radius[j] - distance
                    if overlap > 0.0:
                        total += contact(overlap, offset / distance, v - velocity[j])
        for axis in qd.static(range(3)):
            inward = qd.Vector.unit(3, axis, qd.f32)
            if x[axis] < radius[i]:
                total += contact(radius[i] - x[axis], inward, v)
            elif x[axis] > BOX - radius[i]:
                total += contact(x[axis] + radius[i] - BOX, -inward, v)
        force[i] = total


@qd.kernel
def integrate():
    for i in position:
        mass = DENSITY * 4.0 / 3.0 * math.pi * radius[i] ** 3
        velocity[i] = velocity[i] + DT * (force[i] / mass + qd.Vector([0.0, 0.0, -GRAVITY]))
        position[i] = position[i] + DT * velocity[i]


def advance(substeps: int):
    for _ in range(substeps):
        fill_cells()
        compute_forces()
        integrate()
