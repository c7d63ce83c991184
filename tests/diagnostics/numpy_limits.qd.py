import numpy as np
import quadrants as qd

IMAGE = np.zeros((4096, 4096))
NOISE = np.random.rand(3)
WEIGHTS = np.ones(3)
FIRST = WEIGHTS[:1]
WEIGHTS[0] = NOISE[0]
TABLE = np.arange(3)


@qd.kernel
def huge() -> float:
    return IMAGE[0, 0]


@qd.kernel
def changed_through_another_view() -> float:
    return FIRST[0]


@qd.kernel
def run_time_index(i: int) -> int:
    return TABLE[i]
