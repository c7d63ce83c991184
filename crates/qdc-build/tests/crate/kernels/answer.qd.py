import factors
import quadrants as qd

OFFSET = 0


@qd.kernel
def answer(values: qd.types.NDArray[qd.i32, 1], at: qd.i32) -> qd.i32:
    return values[at] * factors.FACTOR + OFFSET
