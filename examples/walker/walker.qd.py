"""A soft body of springs that learns to walk to a flag, by gradient descent through its own simulation.

Every spring is a muscle, whose length follows a wave. The amplitude and phase of each are what is learned. Every node
has mass 1, lengths are in the lattice's spacing, and y is up.
"""

import math

import quadrants as qd

__all__ = ["rollout", "differentiate", "descend", "gait", "position", "strain", "is_body", "loss"]

vec2 = qd.math.vec2

WIDTH, HEIGHT = 13, 6
LEG_WIDTH, LEG_HEIGHT, LEG_SPACING = 3, 3, 5
BODY_NODES = WIDTH * (HEIGHT - LEG_HEIGHT) + LEG_HEIGHT * sum(i % LEG_SPACING < LEG_WIDTH for i in range(WIDTH))
# From a node to the other ends of its springs.
LINKS = ((1, 0), (0, 1), (1, 1), (-1, 1))
STEPS, SECONDS_PER_STEP, STEPS_PER_STRIDE = 600, 0.01, 50
STIFFNESS, DAMPING, GRAVITY, FRICTION = 1600.0, 17.0, 20.0, 1.0
# The most that a muscle changes its length, as a part of it.
REACH = 0.08
# The depth over which the floor hardens, and the speed over which friction builds up. They smooth the loss.
SOFTNESS, CREEP = 0.02, 0.3
# Adam's decay rates (Kingma and Ba, 2015).
MEAN_DECAY, SQUARE_DECAY = 0.8, 0.99

NODES, SPRINGS = (WIDTH, HEIGHT), (WIDTH, HEIGHT, len(LINKS))
# The weights of a sine and a cosine in each muscle's wave.
gait = qd.Vector.field(2, qd.f32, shape=SPRINGS, needs_grad=True)
# Each step writes elements of its own, because the gradient needs those of every step.
position = qd.Vector.field(2, qd.f32, shape=(STEPS + 1, *NODES), needs_grad=True)
velocity = qd.Vector.field(2, qd.f32, shape=(STEPS + 1, *NODES), needs_grad=True)
strain = qd.field(qd.f32, shape=(STEPS, *SPRINGS), needs_grad=True)
tension = qd.Vector.field(2, qd.f32, shape=(STEPS, *SPRINGS), needs_grad=True)
loss = qd.field(qd.f32, shape=(), needs_grad=True)
is_body = qd.field(qd.i32, shape=NODES)
mean = qd.Vector.field(2, qd.f32, shape=SPRINGS)
mean_square = qd.Vector.field(2, qd.f32, shape=SPRINGS)


@qd.func
def has_node(i, j):
    return 0 <= i < WIDTH and 0 <= j < HEIGHT and (j >= LEG_HEIGHT or i % LEG_SPACING < LEG_WIDTH)


@qd.kernel
def stand():
    for i, j in is_body:
        is_body[i, j] = has_node(i, j)
        position[0, i, j] = vec2(i, j)
        velocity[0, i, j] = vec2(0, 0)


@qd.kernel
def pull(t: qd.i32):
    for i, j in is_body:
        angle = math.tau * t / STEPS_PER_STRIDE
        for k in qd.static(range(len(LINKS))):
            di, dj = qd.static(LINKS[k])
            if has_node(i, j) and has_node(i + di, j + dj):
                stretch = REACH * qd.tanh(gait[i, j, k].dot(vec2(qd.sin(angle), qd.cos(angle))))
                span = position[t, i + di, j + dj] - position[t, i, j]
                along = span.normalized()
                excess = span.norm() - (di**2 + dj**2) ** 0.5 * (1 + stretch)
                parting = (velocity[t, i + di, j + dj] - velocity[t, i, j]).dot(along)
                strain[t, i, j, k] = stretch
                tension[t, i, j, k] = (STIFFNESS * excess + DAMPING * parting) * along


@qd.kernel
def move(t: qd.i32):
    for i, j in is_body:
        if has_node(i, j):
            depth = -position[t, i, j].y
            support = STIFFNESS * (depth + qd.sqrt(depth**2 + SOFTNESS**2)) / 2
            force = vec2(0, support - GRAVITY)
            for k in qd.static(range(len(LINKS))):
                di, dj = qd.static(LINKS[k])
                if has_node(i + di, j + dj):
                    force += tension[t, i, j, k]
                if has_node(i - di, j - dj):
                    force -= tension[t, i - di, j - dj, k]
            free = velocity[t, i, j] + SECONDS_PER_STEP * force
            # Implicit, so that friction can stop a node but never turns it back.
            v = free / (1 + SECONDS_PER_STEP * FRICTION * support / qd.sqrt(free.norm_sqr() + CREEP**2))
            velocity[t + 1, i, j] = v
            position[t + 1, i, j] = position[t, i, j] + SECONDS_PER_STEP * v


@qd.kernel
def score(t: qd.i32, distance: qd.f32):
    for i, j in is_body:
        if has_node(i, j):
            loss[None] += (position[t, i, j] - vec2(i + distance, j)).norm_sqr() / BODY_NODES


def rollout(distance: float, steps: int = STEPS) -> None:
    """Adds to `loss` the mean square of how far each node ends from its place in a body that stands `distance` on."""
    if not 0 <= steps <= STEPS:
        raise ValueError(f"there is room for {STEPS} steps")
    stand()
    for t in range(steps):
        pull(t)
        move(t)
    score(steps, distance)


def differentiate(distance: float, steps: int = STEPS) -> None:
    """Sets `loss` and `gait.grad`."""
    with qd.ad.Tape(loss):
        rollout(distance, steps)


@qd.kernel
def descend(count: qd.i32, rate: qd.f32):
    """Takes Adam's step number `count`, which starts from 1."""
    for I in qd.grouped(gait):
        slope = gait.grad[I]
        mean[I] = qd.math.mix(slope, mean[I], MEAN_DECAY)
        mean_square[I] = qd.math.mix(slope**2, mean_square[I], SQUARE_DECAY)
        size = qd.sqrt(mean_square[I] / (1 - SQUARE_DECAY**count)) + 1e-8
        gait[I] -= rate * mean[I] / (1 - MEAN_DECAY**count) / size
