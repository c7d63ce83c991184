"""A batch of dense 24 x 24 systems, solved in place, one system for each iteration."""

from types import SimpleNamespace

import numpy as np

BOUND = "compute"
TOLERANCE = 1e-5
BATCH, N = 4096, 24


def setup(m):
    rng = np.random.default_rng(16)
    matrix = rng.random((BATCH, N, N), np.float32)
    matrix -= 0.5
    # A heavy diagonal with its rows shuffled: well conditioned, but each system pivots in its own way.
    heavy = rng.permuted(np.tile(np.arange(N), (BATCH, 1)), axis=1)
    matrix[np.arange(BATCH)[:, None], np.arange(N), heavy] += 4.0
    rhs = rng.standard_normal((BATCH, N), np.float32)
    return SimpleNamespace(matrix=matrix, rhs=rhs, a=np.zeros_like(matrix), x=np.zeros_like(rhs))


def step(m, s):
    m.assemble(s.matrix, s.rhs, s.a, s.x)
    m.solve(s.a, s.x)


def result(m, s):
    return {"x": s.x}
