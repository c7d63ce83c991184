"""Powers of a sparse matrix in CSR form times a vector. The matrix is banded, as a well-ordered mesh's is."""

from types import SimpleNamespace

import numpy as np

BOUND = "memory"
TOLERANCE = 1e-5
ROWS = 200_000
SHORTEST, LONGEST = 10, 60
BAND = 4000
ROUND_TRIPS = 3


def setup(m):
    rng = np.random.default_rng(15)
    length = rng.integers(SHORTEST, LONGEST + 1, ROWS, np.int32)
    row_start = np.concatenate([[0], np.cumsum(length)]).astype(np.int32)
    entries = row_start[-1]
    # A row's nth entry lies in the nth slice of its band, so its columns are sorted and distinct.
    width = np.repeat(BAND // length, length)
    column = np.arange(entries, dtype=np.int32) - np.repeat(row_start[:-1], length)
    column *= width
    column += rng.integers(0, width, dtype=np.int32)
    column += np.repeat(np.clip(np.arange(ROWS, dtype=np.int32) - BAND // 2, 0, ROWS - BAND), length)
    value = rng.standard_normal(entries, np.float32)
    value /= np.sqrt(entries / ROWS)  # a product keeps the vector's norm
    start = rng.standard_normal(ROWS, np.float32)
    return SimpleNamespace(
        row_start=row_start, column=column, value=value, start=start, x=start.copy(), y=np.zeros_like(start)
    )


def step(m, s):
    s.x[:] = s.start
    for _ in range(ROUND_TRIPS):
        m.multiply(s.row_start, s.column, s.value, s.x, s.y)
        m.multiply(s.row_start, s.column, s.value, s.y, s.x)


def result(m, s):
    return {"x": s.x}
