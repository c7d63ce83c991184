"""A square of cloth that falls on a turning ball, by position-based dynamics. Units are metres and seconds; y is up."""

import quadrants as qd
from studio import Ball, Studio

__all__ = ["position", "spread", "advance", "photograph"]

SIDE, POINTS = 2.2, 112
SPACING = SIDE / (POINTS - 1)
STEP = 1 / 3000
GRAVITY, DRAG, FRICTION, THICKNESS = 9.81, 2.5, 0.6, 0.01
# How far down and to the right each link reaches, and its stiffness: the threads, the bias, and resistance to bending.
LINKS = [(1, 0, 1.0), (0, 1, 1.0), (1, 1, 0.05), (1, -1, 0.05), (2, 0, 0.3), (0, 2, 0.3)]

position = qd.Vector.field(3, qd.f32, shape=(POINTS, POINTS))
previous = qd.Vector.field(3, qd.f32, shape=(POINTS, POINTS))
velocity = qd.Vector.field(3, qd.f32, shape=(POINTS, POINTS))


@qd.kernel
def spread(height: float):
    """Hold the cloth level and still."""
    for i, j in position:
        position[i, j], velocity[i, j] = [i * SPACING - SIDE / 2, height, j * SPACING - SIDE / 2], [0.0, 0.0, 0.0]


@qd.kernel
def fall():
    for p in qd.grouped(position):
        previous[p] = position[p]
        position[p] = position[p] + STEP * ((1 - DRAG * STEP) * velocity[p] - qd.Vector([0.0, GRAVITY * STEP, 0.0]))


@qd.kernel
def tighten(down: int, right: int, stiffness: float, half: int):
    """Pull every other link of one direction towards its length. No two of those share a point."""
    rest = SPACING * qd.sqrt(float(down * down + right * right))
    for i, j in qd.ndrange(POINTS - down, (max(0, -right), POINTS - max(0, right))):
        if ((i & down) if down else (j & right)) == half * max(down, right):
            a, b = position[i, j], position[i + down, j + right]
            pull = 0.5 * stiffness * (1.0 - rest / max((b - a).norm(), 1e-6)) * (b - a)
            position[i, j], position[i + down, j + right] = a + pull, b - pull


@qd.kernel
def touch(ball: Ball):
    """Push points out of the ball, and drag them with its surface as far as friction allows."""
    for p in qd.grouped(position):
        x, outward = position[p], position[p] - ball.centre
        depth = ball.radius + THICKNESS - outward.norm()
        if depth > 0.0:
            normal = outward.normalized()
            slip = x - previous[p] - STEP * qd.Vector([0.0, ball.spin, 0.0]).cross(outward)
            slip -= slip.dot(normal) * normal
            x += depth * normal - min(1.0, FRICTION * depth / slip.norm(1e-16)) * slip
        x.y = max(x.y, THICKNESS)
        position[p], velocity[p] = x, (x - previous[p]) / STEP


def advance(ball: Ball, seconds: float):
    """Move the cloth on in time."""
    for _ in range(round(seconds / STEP)):
        fall()
        for down, right, stiffness in LINKS:
            tighten(down, right, stiffness, 0)
            tighten(down, right, stiffness, 1)
        touch(ball)


@qd.func
def tartan(u, v):
    """Each thread has one colour, and the weave shows warp and weft by turns."""
    warp = 0.5 + 0.3 * qd.sin(900.0 * (u + v))
    return warp * thread(u) + (1.0 - warp) * thread(v)


@qd.func
def thread(across):
    stripe, colour = abs(across * 6.0 % 1.0 - 0.5), qd.Vector([0.62, 0.025, 0.03])
    if stripe < 0.015:
        colour = qd.Vector([0.95, 0.9, 0.8])
    elif 0.27 < stripe < 0.3:
        colour = qd.Vector([0.95, 0.6, 0.08])
    elif stripe > 0.34:
        colour = qd.Vector([0.01, 0.05, 0.11])
    return colour


photograph = Studio(position, tartan).photograph
