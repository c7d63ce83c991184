# stage: tasks
# The temporary carries a value from one loop to the next, so it is needed only if `x` and `y` overlap.
import quadrants as qd

__all__ = ["squares_plus_one"]

Ints = qd.types.NDArray[qd.i32, 1]


@qd.kernel
def square(x: Ints, out: Ints):
    for i in x:
        out[i] = x[i] * x[i]


@qd.kernel
def increment(x: Ints, out: Ints):
    for i in x:
        out[i] = x[i] + 1


def squares_plus_one(x: Ints, y: Ints) -> None:
    squares = qd.ndarray(qd.i32, x.shape)
    square(x, squares)
    increment(squares, y)
