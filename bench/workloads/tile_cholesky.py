"""Cholesky factors of 4,096 matrices of 92 x 92, in register tiles of 16 x 16."""

from types import SimpleNamespace

import numpy as np

BOUND = "compute"
TOLERANCE = 1e-4
BATCH, N = 4096, 92


def setup(m):
    g = np.random.default_rng(11).random((BATCH, N, N), np.float32)
    g -= 0.5
    a = g @ g.transpose(0, 2, 1)
    a += np.eye(N, dtype=np.float32)
    return SimpleNamespace(a=a, lower=np.zeros_like(a))


def step(m, state):
    m.factor(state.a, state.lower)


def plain_step(m, state):
    m.factor_plainly(state.a, state.lower)


def result(m, state):
    lower = np.tril(state.lower)
    return {"row_sums": lower.sum(axis=2), "column_sums": lower.sum(axis=1)}
