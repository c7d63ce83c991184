"""Explicit neo-Hookean FEM: a twisted block of tetrahedra stands on the floor and springs back."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np

BOUND = "scatter"
TOLERANCE = 1e-3  # a strain is a small difference of positions, and the forces on a vertex nearly cancel
CELLS = 28
DENSITY = 1000.0
SUBSTEPS = 4
DT = 5e-4


def setup(m):
    rng = np.random.default_rng(13)
    side = CELLS + 1
    rest = np.indices((side,) * 3).reshape(3, -1).T / CELLS - (0.5, 0.5, 0.0)
    strides = np.array([side * side, side, 1])
    # Six tetrahedra fill a cell: one for each path along its edges from a corner to the opposite one.
    paths = np.array([np.cumsum([0, *order]) for order in permutations(strides)])
    corners = np.indices((CELLS,) * 3).reshape(3, -1).T @ strides
    tets = (corners[:, None, None] + paths).reshape(-1, 4)
    edges = (rest[tets[:, :3]] - rest[tets[:, 3:]]).transpose(0, 2, 1)
    volume = np.abs(np.linalg.det(edges)) / 6
    mass = np.bincount(tets.ravel(), np.repeat(DENSITY * volume / 4, 4))
    twisted = (rest[:, 0] + 1j * rest[:, 1]) * np.exp(0.6j * rest[:, 2])
    start = np.stack([twisted.real, twisted.imag, 0.9 * rest[:, 2]], axis=1)
    start = (start + rng.uniform(-0.05, 0.05, start.shape) / CELLS).astype(np.float32, order="C")
    return SimpleNamespace(
        start=start,
        pos=start.copy(),
        vel=np.zeros_like(start),
        force=np.zeros_like(start),
        mass=mass.astype(np.float32),
        tets=tets.astype(np.int32),
        rest_inverse=np.linalg.inv(edges).astype(np.float32, order="C"),
        rest_volume=volume.astype(np.float32),
    )


def step(m, s):
    s.pos[:] = s.start
    s.vel[:] = 0.0
    for _ in range(SUBSTEPS):
        m.elastic_forces(s.pos, s.force, s.tets, s.rest_inverse, s.rest_volume)
        m.integrate(s.pos, s.vel, s.force, s.mass, DT)


def result(m, s):
    return {"displacement": s.pos - s.start, "vel": s.vel, "force": s.force}
