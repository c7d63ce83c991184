import math

import quadrants as qd
from qdc.compose import extent

nx, ny = extent("nx", 6), extent("ny", 4)
SHAPE = (nx, ny)
SIZE = qd.Vector([nx, ny])
dx = 1 / nx

grid = qd.field(qd.i32, SHAPE)
halo = qd.Vector.field(2, qd.f32, (nx + 2, 3), offset=(-1, 0))
flat = qd.field(qd.i32, nx * ny)
half = qd.ndarray(qd.i32, nx // 2)
blocked = qd.field(qd.i32)
qd.root.dense(qd.ij, SHAPE).place(blocked)
columns = qd.field(qd.i32, SHAPE, order="ji")
spare = qd.field(qd.i32, SHAPE)

__all__ = ["blocked", "fill", "flat", "grid", "half", "halo", "numbers", "shift", "summary"]


@qd.kernel
def number(halves: qd.types.NDArray[qd.i32, 1]):
    qd.static_assert(grid.shape == blocked.shape)
    for i, j in columns:
        columns[i, j] = i * ny + j
    for i, j in qd.ndrange(*SHAPE):
        grid[i, j] = columns[i, j]
        blocked[i, j] = grid.shape[0] * 100 + grid.shape[1]
        flat[columns[i, j]] = (qd.Vector([i, j]) + 1 == SIZE).sum()
    for i, j in halo:
        halo[i, j] = [i * dx, j if nx > 6 else -j]
    for i in halves:
        halves[i] = halves.shape[0] - i


def fill() -> None:
    number(half)


@qd.kernel
def numbers() -> tuple[qd.i64, qd.i32, qd.f32, qd.i32]:
    """In a kernel as in Python, arithmetic on extents and constants is exact."""
    return qd.i64(nx * 2**40 + ny), (nx * 2**40) >> 39, math.sqrt(nx) / 2, max(nx, ny) + int(dx < 0.15)


@qd.kernel
def roll(source: qd.template(), target: qd.template(), length: qd.template()):
    for i, j in target:
        target[i, j] = source[(i + 1) % length, j]


def shift(times: int) -> None:
    old, new = grid, qd.field(qd.i32, SHAPE)
    assert old.shape == new.shape
    for _ in range(times):
        roll(old, new, nx)
        old, new = new, old
    spare.copy_from(old)
    grid.copy_from(spare)


def summary() -> tuple[int, float, int]:
    # The division is the routine's own, so it does not stop the bundle from loading.
    ratio = nx / (ny - 1) if ny > 1 else 0.0
    return sum(grid.shape), ratio, grid[nx - 1, ny - 1] if ny else -1
