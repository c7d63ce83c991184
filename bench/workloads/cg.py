"""Poisson's equation on a small grid, by conjugate gradients: six small kernels and two results in each iteration."""

from types import SimpleNamespace

import numpy as np

BOUND = "launch"
TOLERANCE = 1e-4
SIZE = 66
RESIDUAL = 1e-6


def setup(m):
    b = np.random.default_rng(21).standard_normal((SIZE, SIZE), np.float32)
    return SimpleNamespace(x=np.zeros_like(b), b=b)


def step(m, state):
    m.solve(state.x, state.b, RESIDUAL)


def result(m, state):
    return {"x": state.x}
