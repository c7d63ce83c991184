import quadrants as qd

Ints = qd.types.NDArray[qd.i32, 1]
Grid = qd.types.NDArray[qd.i32, 2]

shifted = qd.field(qd.i32, shape=4, offset=-2)


@qd.dataclass
class Ray:
    origin: qd.math.vec2
    depth: qd.i32


@qd.kernel
def show(n: qd.i32, x: qd.f32):
    print("n is", n, "and x", x)
    print(qd.Vector([n, 2]), qd.Matrix([[x, 1.0], [2.0, 3.0]]), sep=" | ", end="!\n")
    print(f"{x:.2f} {n:>5d} {n:x} {x:+.1e} 100%", "{} of {}".format(n, 3), "%d at %.1f" % (n, x))  # noqa: UP031, UP032
    print(Ray(qd.math.vec2(x, 0), n), qd.i64(n) << 40, qd.u32(-n), qd.i8(-n), n > 0)
    print("naïve {braces} %d")


@qd.kernel
def count(n: qd.i32):
    print("start")
    for i in range(n):
        if i % 3 == 0:
            print("at", i)
    print("end")


@qd.kernel
def flood(n: qd.i32):
    for i in range(n):
        print(qd.Vector([i] * 31).sum(), qd.Vector([i] * 31))


@qd.func
def fetch(a: qd.template(), i):
    return a[i]  # fetch


@qd.func
def fetch_next(a: qd.template(), i):
    return fetch(a, i + 1)  # fetch_next


@qd.kernel
def shift(a: Ints, out: Ints):
    for i in out:
        out[i] = fetch_next(a, i)  # shift


@qd.kernel
def store(a: Grid, i: qd.i64, j: qd.i32):
    a[i, j] = 1


@qd.kernel
def add(a: Ints, i: qd.i32):
    for _ in range(100):
        a[i] += 1


@qd.kernel
def at_offset(i: qd.i32) -> qd.i32:
    return shifted[i]


@qd.kernel
def in_vector(i: qd.i32) -> qd.i32:
    v = qd.Vector([1, 2, 3])
    v[i] += 1
    return v.sum()


@qd.kernel
def in_matrix(i: qd.i32, j: qd.i32) -> qd.i32:
    return qd.Matrix([[1, 2, 3], [4, 5, 6]])[i, j]


@qd.kernel
def clear(view: qd.BufferView[qd.i32], i: qd.i32):
    view[i] = 0


def in_view(a: Ints, i: int) -> None:
    clear(a[2:5], i)


@qd.kernel
def search(a: Ints) -> qd.i32:
    i = 0
    while a[i] != 7:
        i += 1
    return i


@qd.kernel
def positive(a: Ints):
    for i in a:
        assert a[i] > 0, f"a[{i}] is {a[i]}"
        assert a[i] < 100


@qd.kernel
def divide(a: qd.i32, b: qd.i32, c: qd.i32) -> qd.i32:
    return a // b + a % c


@qd.real_func
def depth(n: int) -> int:
    return 0 if n == 0 else 1 + depth(n - 1)


@qd.kernel
def after_overflow(a: Ints, n: qd.i32):
    found, i = qd.min(depth(n), 1), 0
    a[1_000_000_000 * (1 - found)] = 1
    while i < 1:
        i += found


@qd.kernel
def spread(a: Ints, i: qd.i32):
    assert i >= 0
    for j in a:
        a[j] = a[i] + 1


def steps(a: Ints) -> None:
    print("before", a[0], a[0] / 4, a[0] > 0, (a.shape[0], "x"))
    count(1)
    positive(a)
    print(f"after {a[0] / 3:.3f}")


__all__ = [
    "add", "at_offset", "count", "divide", "flood", "in_matrix", "in_vector", "in_view", "positive", "search", "shift",
    "show", "steps", "store", "after_overflow", "spread",
]  # fmt: skip
