import numpy as np
import quadrants as qd
from qdc.compose import extent

n = extent("n", 8)
x = qd.field(qd.f32, n + 2)
wide = qd.Vector.field(n, qd.f32, shape=4)
weights = [1.0 / (k + 1) for k in range(n)]
title = f"{n} cells"


@qd.kernel
def unroll():
    for i in qd.static(range(x.shape[0])):
        x[i] = 0


@qd.kernel
def choose():
    if qd.static(n > 4):
        x[0] = wide[0][0]
    x[1] = wide[0][0]
    x[2] = weights[0]
    print(title)
    x[3] = np.prod((n, 2))
    x[4] = len([0] * n)
