import quadrants as qd

__all__ = ["advance", "dye", "load", "velocity"]

SIZE = 512
DT = 0.02
FADE = 0.999

velocity = qd.Vector.field(2, qd.f32, shape=(SIZE, SIZE))  # in cells per second
new_velocity = qd.Vector.field(2, qd.f32, shape=(SIZE, SIZE))
dye = qd.Vector.field(3, qd.f32, shape=(SIZE, SIZE))
new_dye = qd.Vector.field(3, qd.f32, shape=(SIZE, SIZE))


@qd.func
def sample(quantity: qd.Template, p):
    """Bilinear interpolation between the centres of cells, constant beyond the outermost."""
    q = qd.math.clamp(p - 0.5, 0.0, SIZE - 1.0)
    i, j = qd.min(qd.cast(q, qd.i32), SIZE - 2)
    s, t = q[0] - i, q[1] - j
    near = qd.math.mix(quantity[i, j], quantity[i, j + 1], t)
    far = qd.math.mix(quantity[i + 1, j], quantity[i + 1, j + 1], t)
    return qd.math.mix(near, far, s)


@qd.kernel
def load(v: qd.types.NDArray[qd.math.vec2, 2], colour: qd.types.NDArray[qd.math.vec3, 2]):
    for i, j in velocity:
        velocity[i, j] = v[i, j]
        dye[i, j] = colour[i, j]


@qd.kernel
def advect():
    for i, j in velocity:
        centre = qd.Vector([i, j]) + 0.5
        midpoint = centre - 0.5 * DT * velocity[i, j]
        origin = centre - DT * sample(velocity, midpoint)
        new_velocity[i, j] = sample(velocity, origin)
        new_dye[i, j] = FADE * sample(dye, origin)
    for i, j in velocity:
        velocity[i, j] = new_velocity[i, j]
        dye[i, j] = new_dye[i, j]


def advance(substeps: int):
    for _ in range(substeps):
        advect()
