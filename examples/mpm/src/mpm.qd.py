"""Water, jelly and snow in a tank, by the moving least squares material point method (Hu et al., 2018)."""

import quadrants as qd
from qdc.compose import extent
from quadrants.math import mat2, vec2

__all__ = ["pour", "advance", "centre_of_mass", "draw", "gravity"]

WATER, JELLY, SNOW = range(3)
COLUMNS, ROWS, WALL = 168, 96, 3
CELL, DT = 1 / ROWS, 1e-4
# Lamé's parameters, for a density of 1.
SHEAR, BULK = 2000.0, 1400.0


@qd.dataclass
class Block:
    corner: vec2
    size: vec2
    velocity: vec2
    material: qd.i32


@qd.dataclass
class Particle:
    position: vec2
    velocity: vec2
    velocity_gradient: mat2
    deformation: mat2
    packing: qd.f32
    material: qd.i32


particles = Particle.field(shape=extent("particles", 1))
grid = qd.Vector.field(3, qd.f32, shape=(COLUMNS, ROWS))  # Momentum and then velocity, and mass.
gravity = qd.Vector.field(2, qd.f32, shape=())


@qd.kernel
def pour(block: Block, first: qd.i32, count: qd.i32):
    """Spread `count` particles evenly through `block`, starting with number `first`."""
    for n in range(count):
        place = vec2((n + 0.5) / count, (n * 40503 % 65536) / 65536)
        particles[first + n] = Particle(
            block.corner + block.size * place, block.velocity, mat2(0), qd.Matrix.identity(qd.f32, 2), 1, block.material
        )


@qd.func
def stencil(position):
    """The first of the 3 x 3 nodes around `position`, how far it is in cells, and the weights along each axis."""
    first = (position / CELL - 0.5).cast(qd.i32)
    away = position / CELL - first
    return first, away, qd.Matrix.rows([0.5 * (1.5 - away) ** 2, 0.75 - (away - 1) ** 2, 0.5 * (away - 0.5) ** 2])


@qd.func
def yield_and_stress(p):
    """Let the particle forget what its material does not remember, and return its Kirchhoff stress."""
    identity = qd.Matrix.identity(qd.f32, 2)
    deformation = (identity + DT * particles[p].velocity_gradient) @ particles[p].deformation
    left, stretch, right = qd.svd(deformation)
    shear, bulk = 0.12 * SHEAR, 0.5 * BULK
    if particles[p].material == WATER:
        deformation, shear = identity * qd.sqrt(qd.math.clamp(deformation.determinant(), 0.1, 1.005)), 0
    elif particles[p].material == SNOW:
        for axis in qd.static(range(2)):
            elastic = qd.math.clamp(stretch[axis, axis], 0.975, 1.005)
            particles[p].packing *= stretch[axis, axis] / elastic
            stretch[axis, axis] = elastic
        deformation = left @ stretch @ right.transpose()
        hardening = qd.math.clamp(qd.exp(10 * (1 - particles[p].packing)), 0.05, 0.7)
        shear, bulk = hardening * SHEAR, hardening * BULK
    particles[p].deformation = deformation
    volume = deformation.determinant()
    bending = (deformation - left @ right.transpose()) @ deformation.transpose()
    return 2 * shear * bending + bulk * volume * (volume - 1) * identity


@qd.kernel
def step():
    for node in qd.grouped(grid):
        grid[node] = qd.Vector([0.0, 0.0, 0.0])

    for p in particles:
        first, away, weights = stencil(particles[p].position)
        affine = particles[p].velocity_gradient - 4 * DT / CELL**2 * yield_and_stress(p)
        for i, j in qd.static(qd.ndrange(3, 3)):
            momentum = particles[p].velocity + affine @ (vec2(i, j) - away) * CELL
            grid[first.x + i, first.y + j] += weights[i, 0] * weights[j, 1] * qd.Vector([momentum.x, momentum.y, 1])

    for i, j in grid:
        velocity = grid[i, j].xy / max(grid[i, j].z, 1e-12) + DT * gravity[None]
        lowest = vec2(0 if i < WALL else -1e9, 0 if j < WALL else -1e9)
        highest = vec2(0 if i >= COLUMNS - WALL else 1e9, 0 if j >= ROWS - WALL else 1e9)
        grid[i, j].xy = qd.math.clamp(velocity, lowest, highest)

    for p in particles:
        first, away, weights = stencil(particles[p].position)
        velocity, gradient = vec2(0), mat2(0)
        for i, j in qd.static(qd.ndrange(3, 3)):
            share = weights[i, 0] * weights[j, 1] * grid[first.x + i, first.y + j].xy
            velocity += share
            gradient += 4 / CELL * share.outer_product(vec2(i, j) - away)
        particles[p].velocity, particles[p].velocity_gradient = velocity, gradient
        # The clamp is what keeps every stencil within the grid.
        moved = particles[p].position + DT * velocity
        particles[p].position = qd.math.clamp(moved, CELL, vec2(COLUMNS - 2, ROWS - 2) * CELL)


def advance(seconds: float):
    """Simulate that much time."""
    for _ in range(int(seconds / DT + 0.5)):
        step()


@qd.kernel
def centre_of_mass() -> vec2:
    total = vec2(0)
    for p in particles:
        total += particles[p].position
    return total / particles.shape[0]


@qd.kernel
def draw(pixels: qd.types.NDArray[qd.u8, 2], shades: qd.i32):
    """Paint the tank as indices into a palette: the background, then `shades` for each material, from slow to fast."""
    for row, column in pixels:
        pixels[row, column] = qd.u8(0)
    for p in particles:
        at = particles[p].position * pixels.shape[0]
        shade = min(int(particles[p].velocity.norm() * shades / 4), shades - 1)
        for i, j in qd.ndrange(3, 3):
            row, column = pixels.shape[0] - int(at.y) - i, int(at.x) + j - 1
            if 0 <= row < pixels.shape[0] and 0 <= column < pixels.shape[1]:
                qd.atomic_max(pixels[row, column], qd.u8(1 + particles[p].material * shades + shade))
