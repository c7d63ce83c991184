import quadrants as qd

IS_FIXED = 1


@qd.kernel
def arm_that_runs() -> int:
    last = 0
    for i in range(8):
        if IS_FIXED:
            last = i
    return last


@qd.kernel
def after_an_arm_that_does_not() -> int:
    last = 0
    for i in range(8):
        if not IS_FIXED:
            last = 0
        last = i
    return last


@qd.kernel
def two_iterations_after_one() -> int:
    last = 0
    for i in range(1):
        last = i
    for i, j in qd.ndrange(1, 2):
        last = i + j
    return last


@qd.kernel
def flag_that_is_read(a: qd.types.NDArray[qd.i32, 1]):
    total = 0
    for i in a:
        total = 0
        total += a[i]
        a[i] = total


@qd.kernel
def flag_with_two_values(a: qd.types.NDArray[qd.i32, 1]) -> int:
    sign = 0
    for i in a:
        if a[i] > 0:
            sign = 1
        else:
            sign = -1
    return sign
