"""Semi-Lagrangian advection of a two-dimensional flow and its dye, with a midpoint backtrace and bilinear sampling."""

from types import SimpleNamespace

import numpy as np

BOUND = "compute"
TOLERANCE = 1e-4  # a position of hundreds of cells is rounded to 3e-5 of a cell
SIZE = 512
SPEED = 60.0
EDDIES = 6
SUBSTEPS = 6


def setup(m):
    rng = np.random.default_rng(17)
    x, y = (np.indices((SIZE, SIZE)) + 0.5) * (np.pi / SIZE)
    v = np.zeros((SIZE, SIZE, 2), np.float32)
    for a, b in rng.integers(1, 9, (EDDIES, 2)):  # each is free of divergence, and slides along the walls
        strength = SPEED * rng.choice((-2.0, 2.0)) / np.hypot(a, b)
        v[..., 0] += strength * b * np.sin(a * x) * np.cos(b * y)
        v[..., 1] -= strength * a * np.cos(a * x) * np.sin(b * y)
    colour = 0.5 + 0.5 * np.sin(np.stack([40 * x, 50 * y, 30 * (x + y)], axis=2))
    return SimpleNamespace(v=v, colour=colour.astype(np.float32))


def step(m, state):
    m.load(state.v, state.colour)
    m.advance(SUBSTEPS)


def result(m, state):
    return {"velocity": m.velocity.to_numpy(), "dye": m.dye.to_numpy()}
