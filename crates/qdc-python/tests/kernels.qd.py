import quadrants as qd

__all__ = [
    "saxpy", "scale_points", "negate", "echo_signed", "echo_unsigned", "echo_floats", "echo_truth", "transposed",
    "advance", "count_calls", "total", "grid", "points", "flags", "bodies", "retag",
]  # fmt: skip

Floats = qd.types.NDArray[qd.f32, 1]
vec3 = qd.types.vector(3, qd.f32)

total = qd.field(qd.i64, shape=())
grid = qd.field(qd.i32, shape=(3, 4))
points = qd.Vector.field(3, qd.f32, shape=5)
flags = qd.field(qd.u1, shape=3)
calls = qd.field(qd.i32, shape=())


@qd.kernel
def saxpy(a: qd.f32, x: Floats, y: Floats):
    """Add a multiple of x to y."""
    for i in range(y.shape[0]):
        y[i] = a * x[i] + y[i]


@qd.kernel
def scale_points(cloud: qd.types.NDArray[vec3, 2], by: vec3):
    for i, j in cloud:
        cloud[i, j] = cloud[i, j] * by


@qd.kernel
def negate(truths: qd.types.NDArray[qd.u1, 1]):
    for i in truths:
        truths[i] = not truths[i]


@qd.kernel
def echo_signed(i8: qd.i8, i16: qd.i16, i32: qd.i32, i64: qd.i64) -> tuple[qd.i8, qd.i16, qd.i32, qd.i64]:
    return i8, i16, i32, i64


@qd.kernel
def echo_unsigned(u8: qd.u8, u16: qd.u16, u32: qd.u32, u64: qd.u64) -> tuple[qd.u8, qd.u16, qd.u32, qd.u64]:
    return u8, u16, u32, u64


@qd.kernel
def echo_floats(single: qd.f32, double: qd.f64) -> tuple[qd.f32, qd.f64]:
    return single, double


@qd.kernel
def echo_truth(truth: qd.u1) -> qd.u1:
    return truth


@qd.kernel
def transposed(a: qd.types.matrix(2, 3, qd.i32)) -> qd.types.matrix(3, 2, qd.i32):
    return a.transpose()


@qd.kernel
def advance():
    for i, j in grid:
        total[None] += grid[i, j]
    for i in points:
        points[i] += qd.Vector([i, 0.5, 0.0])
    for i in flags:
        flags[i] = not flags[i]


@qd.dataclass
class Body:
    spin: qd.types.struct(axis=qd.math.vec2, rate=qd.f64)
    tag: qd.u8


bodies = Body.field(shape=2, offset=-1)


@qd.kernel
def retag(body: Body) -> Body:
    return Body(body.spin, bodies[-1].tag)


@qd.kernel
def count_calls() -> qd.i32:
    calls[None] += 1
    return calls[None]
