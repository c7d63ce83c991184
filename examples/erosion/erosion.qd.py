"""Mountains that rise from the sea, are cut by rivers and are rounded by creep.

    dh/dt = uplift - erodibility * sqrt(drainage) * slope + DIFFUSIVITY * laplacian(h)

Water leaves each cell for its steepest neighbour, so the cells form trees. Both the drainage area and the implicit step
of erosion follow those trees by pointer jumping: each round doubles how far a link reaches.
"""

import math

import boundaries
import quadrants as qd
from grid import SPACING, nx, ny
from qdc import compose

__all__ = ["boundary", "drainage", "erodibility", "evolve", "height"]

# The variants in qdc.toml bind these two.
boundary = boundaries.closed
erodibility = compose.constant(2e-5)  # per year

uplift = compose.constant(1e-3)  # metres a year
model = boundary | compose.Bag(erodibility=erodibility, uplift=uplift)

DIFFUSIVITY = 0.05  # square metres a year
SIDES = [(-1, 0), (0, -1), (0, 1), (1, 0)]
CORNERS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
NOWHERE = -1

height = qd.field(qd.f32, (ny, nx))  # metres; a cell at zero is sea, and stays so
drainage = qd.field(qd.f32, (ny, nx))  # square metres

Integers, Reals = qd.types.NDArray[qd.i32, 1], qd.types.NDArray[qd.f32, 1]
Lines = qd.types.NDArray[qd.math.vec2, 1]


@qd.func
def is_land(y, x):
    return model.has_data[y, x] and height[y, x] > 0


@qd.kernel
def route(receiver: Integers, distance: Reals):
    for y, x in height:
        lowest, steepest, length = NOWHERE, 0.0, 1.0
        if is_land(y, x):
            for dy, dx in qd.static(SIDES + CORNERS):
                v, u = model.neighbour(y, x, dy, dx)
                step = qd.static(math.hypot(dy, dx))
                slope = (height[y, x] - height[v, u]) / step
                if slope > steepest:
                    lowest, steepest, length = v * nx + u, slope, step
        receiver[y * nx + x], distance[y * nx + x] = lowest, length * SPACING


@qd.kernel
def collect(link: Integers, cells: Integers, next_link: Integers, next_cells: Integers) -> int:
    """Hands each count down its link. Returns how many links are left."""
    left = 0
    for c in link:
        next_cells[c] = cells[c]
    for c in link:
        next_link[c] = NOWHERE
        if link[c] != NOWHERE:
            next_cells[link[c]] += cells[c]
            next_link[c] = link[link[c]]
            left += qd.cast(next_link[c] != NOWHERE, int)
    return left


@qd.kernel
def incise(receiver: Integers, distance: Reals, cells: Integers, line: Lines, dt: float):
    """Writes each cell's new height as `a + b * h`, where `h` is the new height of its receiver."""
    for y, x in height:
        c = y * nx + x
        drainage[y, x] = cells[c] * SPACING**2
        raised, power = height[y, x], 0.0
        if is_land(y, x):
            raised += model.uplift[y, x] * dt
        if receiver[c] != NOWHERE:
            power = model.erodibility[y, x] * qd.sqrt(drainage[y, x]) * dt / distance[c]
        line[c] = qd.math.vec2(raised, power) / (1 + power)


@qd.kernel
def substitute(link: Integers, line: Lines, next_link: Integers, next_line: Lines):
    for c in link:
        own, further = line[c], NOWHERE
        if link[c] != NOWHERE:
            below, further = line[link[c]], link[link[c]]
            own = qd.math.vec2(own.x + own.y * below.x, own.y * below.y)
        next_link[c], next_line[c] = further, own


@qd.kernel
def settle(line: Lines):
    """Once no link is left, every `b` is zero."""
    for y, x in height:
        height[y, x] = line[y * nx + x].x


@qd.kernel
def creep(change: Reals, rate: float):
    for y, x in height:
        total = 0.0
        if is_land(y, x):
            for dy, dx in qd.static(SIDES):
                v, u = model.neighbour(y, x, dy, dx)
                total += height[v, u] - height[y, x]
        change[y * nx + x] = rate * total
    for y, x in height:
        height[y, x] += change[y * nx + x]


def evolve(steps: int, dt: float = 20_000.0) -> None:
    """Advances the landscape by `steps` of `dt` years each."""
    receiver, link, next_link, cells, next_cells = [qd.ndarray(qd.i32, ny * nx) for _ in range(5)]
    distance, change = qd.ndarray(qd.f32, ny * nx), qd.ndarray(qd.f32, ny * nx)
    line, next_line = qd.ndarray(qd.math.vec2, ny * nx), qd.ndarray(qd.math.vec2, ny * nx)
    # Creep is explicit, and so is stable only in parts of less than a quarter.
    rate = DIFFUSIVITY * dt / SPACING**2
    parts = math.ceil(rate / 0.2)

    for _ in range(steps):
        route(receiver, distance)

        link.copy_from(receiver)
        cells.fill(1)
        rounds, left = 0, 1
        while left:
            rounds, left = rounds + 1, collect(link, cells, next_link, next_cells)
            link, next_link, cells, next_cells = next_link, link, next_cells, cells

        incise(receiver, distance, cells, line, dt)
        link.copy_from(receiver)
        for _ in range(rounds):
            substitute(link, line, next_link, next_line)
            link, next_link, line, next_line = next_link, link, next_line, line
        settle(line)

        for _ in range(parts):
            creep(change, rate / parts)
