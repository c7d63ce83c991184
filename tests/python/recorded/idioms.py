"""Ways of writing kernels that simulators use."""

import numpy as np
import quadrants as qd

qd.init(arch=qd.cpu, offline_cache=False)
table, count, halo = qd.field(qd.i32, (4, 4, 4)), qd.field(qd.i32, 40), qd.field(qd.i32, 6, offset=-2)


@qd.kernel
def index_by_tuples():
    for i, j in qd.ndrange(4, 4):
        ordered = (i, j) if i < j else (j, i)
        cell = (i, j)
        table[0, cell] = 10 * ordered[0] + ordered[1]
    for i in halo:
        halo[i] = i


@qd.kernel
def are_positive(values: qd.types.ndarray()) -> qd.i32:
    is_fine = True
    for i in values:
        if values[i] <= 0:
            is_fine = False
    return is_fine


@qd.kernel
def count_to_a_constant_bound(limits: qd.types.ndarray()):
    for i in count:
        for k in range(100):
            if k < limits[i]:
                count[i] += k


index_by_tuples()
assert [are_positive(np.arange(first, 50)) for first in (0, 1)] == [0, 1]
count_to_a_constant_bound(np.arange(-5, 115, 3, dtype="i4"))
