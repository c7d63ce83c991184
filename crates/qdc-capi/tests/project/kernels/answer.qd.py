import quadrants as qd
from factors import FACTOR

OFFSET = 0


@qd.kernel
def answer(n: qd.i32) -> qd.i32:
    return OFFSET + FACTOR * n
