"""Granular spheres of mixed sizes, packed in a box, with spring-dashpot contacts found through a grid of cells."""

from types import SimpleNamespace

import numpy as np

BOUND = "scatter"
TOLERANCE = 1e-3  # an overlap is a small difference of positions
OUTLIERS = 1e-3  # a dashpot's force jumps as a contact closes, and rounding decides in which substep
SIDE = 32
SPACING = 0.018
SUBSTEPS = 4


def setup(m):
    rng = np.random.default_rng(14)
    lattice = np.indices((SIDE,) * 3).reshape(3, -1).T
    x = (lattice + 0.5 + rng.uniform(-0.05, 0.05, lattice.shape)) * SPACING
    return SimpleNamespace(
        x=x.astype(np.float32, order="C"),
        v=0.3 * rng.standard_normal(x.shape, np.float32),
        radius=rng.uniform(0.008, 0.01, len(x)).astype(np.float32),
    )


def step(m, state):
    m.load(state.x, state.v, state.radius)
    m.advance(SUBSTEPS)


def result(m, state):
    return {"displacement": m.position.to_numpy() - state.x, "velocity_change": m.velocity.to_numpy() - state.v}
