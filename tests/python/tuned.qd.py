import quadrants as qd

__all__ = ["which", "often", "work", "number"]

Ints = qd.types.NDArray[qd.i32, 1]


@qd.kernel
def slow(a: Ints) -> qd.i32:
    for i in a:
        for _ in range(1000):
            a[i] = a[i] * 5 % 1009 + 1
    return 1


@qd.kernel
def quick(a: Ints) -> qd.i32:
    return 2


@qd.kernel
def when_odd(a: Ints) -> qd.i32:
    return 3


@qd.perf_dispatch(get_geometry_hash=lambda a: hash(str(a.shape)) ^ hash(a.dtype))
def which(a: Ints) -> qd.i32: ...


which.register(slow)
which.register(quick)
which.register(is_compatible=lambda a: a.shape[0] % 2 == 1)(when_odd)


@qd.perf_dispatch(get_geometry_hash=lambda a: 0, first_warmup=0, repeat_after_count=3)
def often(a: Ints) -> qd.i32: ...


often.register(slow)
often.register(quick)


def work(a: Ints, times: int) -> None:
    for _ in range(times):
        slow(a)


@qd.kernel
def number(a: Ints):
    for i in a:
        a[i] += i
