import quadrants as qd


@qd.dataclass
class Ball:
    centre: qd.math.vec2
    radius: qd.f32


@qd.kernel
def work(given: Ball):
    ball = Ball(radius=1)
    ball.raduis = 2
    ball = Ball(0, 1, 2)
    ball = qd.Struct(radius=1.0)
    given.radius = 3
