"""Every kind of branch. A comment gives the counts of its line and of its two ways, for the call that tests make."""

import quadrants as qd

FAST = False
if FAST:  # 1: 0 1
    STEP = 2  # 0
else:
    STEP = 1  # 1


@qd.func  # 1
def sign(value):  # 1
    """This is no statement."""
    result = 0  # 37
    if value > 30:  # 37: 6 31
        result = 1  # 6
    elif value < 0:  # 31: 0 31
        result = -1  # 0
    elif value == 5:  # 31: 1 30
        result = 5  # 1
    return result  # 37


@qd.func
def unused(value):  # 1
    return value  # 0


@qd.kernel
def classify(x: qd.types.NDArray[qd.i32, 1]):
    for i in range(x.shape[0]):  # 1: 37 1
        x[i] = sign(x[i])  # 37
        if i % 2 == 0:  # 37: 19 18
            continue  # 19
        for j in range(3):  # 18: 52 16
            if i + j == 3:  # 52: 2 50
                break  # 2
        for _ in qd.static(range(2)):  # 18: 36 18
            x[i] += STEP  # 36


@qd.kernel
def halve(n: int) -> int:
    left = n  # 3
    while left > 100:  # 3: 0 3
        left //= 2  # 0
    return left  # 3


@qd.kernel
def never(x: qd.types.NDArray[qd.i32, 1]):
    for i in range(x.shape[0]):  # 0: 0 0
        x[i] = 0  # 0


def main(x: qd.types.NDArray[qd.i32, 1], times: int) -> None:
    classify(x)  # 1
    for n in range(times):  # 1: 3 1
        halve(n)  # 3
    if times > 5:  # 1: 0 1
        never(x)  # 0


__all__ = ["main"]
