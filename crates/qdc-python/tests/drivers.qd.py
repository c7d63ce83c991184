"""The one kernel that the stand-ins of drivers.py can run."""

import quadrants as qd

counts = qd.field(qd.i32, shape=3)


@qd.kernel
def add(x: qd.types.NDArray[qd.i32, 1], y: qd.types.NDArray[qd.i32, 1]):
    for i in range(3):
        y[i] = x[i] + y[i]
