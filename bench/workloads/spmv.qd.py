import quadrants as qd

Indices = qd.types.NDArray[qd.i32, 1]
Scalars = qd.types.NDArray[qd.f32, 1]


@qd.kernel
def multiply(row_start: Indices, column: Indices, value: Scalars, x: Scalars, y: Scalars):
    for row in range(y.shape[0]):
        total = 0.0
        for entry in range(row_start[row], row_start[row + 1]):
            total += value[entry] * x[column[entry]]
        y[row] = total
