"""Many worlds of tumbling boxes at once, and a camera that ray-traces them side by side.

A contact is a stiff, damped spring with Coulomb friction, at each sample point of a box that is inside another box or
under the floor. Every box has mass 1, lengths are in box heights, and z is up.
"""

from dataclasses import dataclass

import quadrants as qd

__all__ = ["advance", "photograph"]

vec3, vec4 = qd.math.vec3, qd.math.vec4
Vectors = qd.types.NDArray[vec3, 2]

# Half of a box's thickness, width and height.
HALF = (0.08, 0.26, 0.5)
RADIUS = sum(half**2 for half in HALF) ** 0.5
INERTIA = [(RADIUS**2 - half**2) / 3 for half in HALF]
# Seconds in the longest step that keeps the springs stable.
STEP = 4e-4
STIFFNESS, DAMPING = 2e4, 25.0
# Below the Coulomb limit, friction is this much for each unit of sliding speed.
GRIP = 600.0
# Along each of the four edges that run across a box's width.
POINTS_PER_EDGE = 4
SUN = (-0.48, -0.36, 0.8)
FAR = 1e9


@dataclass
class Bodies:
    """Indexed by body and then by world, so that neighbouring SIMD lanes hold one body in different worlds."""

    position: Vectors
    # A unit quaternion: x, y, z, w.
    orientation: qd.types.NDArray[vec4, 2]
    velocity: Vectors
    angular_momentum: Vectors


@qd.dataclass
class Box:
    centre: vec3
    axes: qd.math.mat3
    velocity: vec3
    spin: vec3

    @qd.func
    def velocity_at(self, point):
        return self.velocity + self.spin.cross(point - self.centre)


@qd.func
def rotation(q):
    cross = qd.Matrix([[0.0, -q.z, q.y], [q.z, 0.0, -q.x], [-q.y, q.x, 0.0]])
    return qd.Matrix.identity(qd.f32, 3) + 2.0 * (q.w * cross + cross @ cross)


@qd.func
def box_at(bodies: Bodies, body, world):
    axes = rotation(bodies.orientation[body, world])
    spin = axes @ (axes.transpose() @ bodies.angular_momentum[body, world] / vec3(INERTIA))
    return Box(bodies.position[body, world], axes, bodies.velocity[body, world], spin)


@qd.func
def point_on_edge(box, edge, along):
    """`along` runs from -1 to 1."""
    return box.centre + box.axes @ (vec3(HALF) * vec3(edge % 2 * 2 - 1, along, edge // 2 * 2 - 1))


@qd.func
def contact_force(depth, normal, velocity, friction):
    approach = -velocity.dot(normal)
    pressure = max(STIFFNESS * depth + DAMPING * approach, 0.0)
    sliding = velocity + approach * normal
    return pressure * normal - min(GRIP, friction * pressure / sliding.norm(1e-12)) * sliding


@qd.func
def push_out(point, owner, obstacle, friction):
    """The force on a point of `owner`, through the nearest face of `obstacle`."""
    local = obstacle.axes.transpose() @ (point - obstacle.centre)
    depths, force = vec3(HALF) - abs(local), vec3(0.0)
    if depths.min() > 0.0:
        normal = obstacle.axes @ qd.select(depths == depths.min(), qd.math.sign(local), 0.0).normalized(1e-12)
        force = contact_force(depths.min(), normal, owner.velocity_at(point) - obstacle.velocity_at(point), friction)
    return force


@qd.kernel
def collide(bodies: Bodies, friction: qd.types.NDArray[qd.f32, 1], forces: Vectors, torques: Vectors):
    """Each of two boxes works out their contacts for itself, so there are no atomics and every run is the same."""
    for body, world in forces:
        own, force, torque = box_at(bodies, body, world), vec3(0.0), vec3(0.0)
        for corner in range(8):
            point = point_on_edge(own, corner % 4, corner // 4 * 2 - 1)
            if point.z < 0.0:
                push = contact_force(-point.z, vec3(0.0, 0.0, 1.0), own.velocity_at(point), friction[world])
                force += push
                torque += (point - own.centre).cross(push)
        for neighbour in range(forces.shape[0]):
            if neighbour != body and (bodies.position[neighbour, world] - own.centre).norm_sqr() < 4 * RADIUS**2:
                other = box_at(bodies, neighbour, world)
                for sample in range(4 * POINTS_PER_EDGE):
                    # Short of the corners, which would meet the side of a box that is exactly in line.
                    along = 0.9 * (sample // 4 * 2 / (POINTS_PER_EDGE - 1) - 1)
                    ours, theirs = point_on_edge(own, sample % 4, along), point_on_edge(other, sample % 4, along)
                    action = push_out(ours, own, other, friction[world])
                    reaction = -push_out(theirs, other, own, friction[world])
                    force += action + reaction
                    torque += (ours - own.centre).cross(action) + (theirs - own.centre).cross(reaction)
        forces[body, world], torques[body, world] = force, torque


@qd.kernel
def integrate(bodies: Bodies, forces: Vectors, torques: Vectors, gravity: qd.f32, dt: qd.f32):
    """Semi-implicit Euler."""
    for body, world in forces:
        at = qd.Vector([body, world])
        bodies.velocity[at] = bodies.velocity[at] + dt * (forces[at] - vec3(0.0, 0.0, gravity))
        bodies.angular_momentum[at] = bodies.angular_momentum[at] + dt * torques[at]
        box, q = box_at(bodies, body, world), bodies.orientation[at]
        turn = vec4(q.w * box.spin + box.spin.cross(q.xyz), -box.spin.dot(q.xyz))
        bodies.position[at] = box.centre + dt * box.velocity
        bodies.orientation[at] = (q + 0.5 * dt * turn).normalized()


def advance(bodies: Bodies, friction: qd.types.NDArray[qd.f32, 1], seconds: float, gravity: float = 20.0) -> None:
    """Run every world on by `seconds`. `friction` has each world's coefficient."""
    count, worlds = bodies.position.shape[:2]
    assert friction.shape[0] == worlds, "`friction` needs one number for each world"
    forces, torques = qd.ndarray(vec3, (count, worlds)), qd.ndarray(vec3, (count, worlds))
    steps = int(seconds / STEP) + 1
    for _ in range(steps):
        collide(bodies, friction, forces, torques)
        integrate(bodies, forces, torques, gravity, seconds / steps)


@qd.func
def trace(bodies: Bodies, world, origin, direction):
    """The distance to the first box on a ray, which box that is, and the normal there."""
    nearest, hit, normal = FAR, -1, vec3(0.0, 0.0, 1.0)
    for body in range(bodies.position.shape[0]):
        offset = origin - bodies.position[body, world]
        if offset.cross(direction).norm_sqr() < RADIUS**2:
            axes = rotation(bodies.orientation[body, world])
            start, heading = axes.transpose() @ offset, axes.transpose() @ direction
            middle, reach = -start / heading, vec3(HALF) / abs(heading)
            entry = (middle - reach).max()
            if 0.0 < entry < min((middle + reach).min(), nearest):
                nearest, hit = entry, body
                normal = axes @ qd.select(middle - reach >= entry, -qd.math.sign(heading), 0.0).normalized()
    return nearest, hit, normal


@qd.func
def light_along(bodies: Bodies, world, eye, direction):
    distance, hit, normal = trace(bodies, world, eye, direction)
    colour = (0.53 + 0.47 * qd.cos(5.4 * hit / bodies.position.shape[0] + vec3(0.0, 4.2, 2.1))) ** 2
    if hit < 0:
        distance, colour = -eye.z / direction.z, vec3(0.8, 0.77, 0.72)
    point = eye + distance * direction + 1e-3 * normal
    shade = trace(bodies, world, point, vec3(SUN))[1]
    sun = max(normal.dot(vec3(SUN)), 0.0) if shade < 0 else 0.0
    return colour * (sun * vec3(0.85, 0.78, 0.66) + (0.75 + 0.25 * normal.z) * vec3(0.36, 0.4, 0.5))


@qd.kernel
def photograph(bodies: Bodies, eye: vec3, pictures: qd.types.NDArray[qd.types.vector(3, qd.u8), 3]):
    """Draw a picture of each world, in 8-bit RGB, from `eye` towards the origin. It must not see the horizon."""
    ahead = -eye.normalized()
    right = ahead.cross(vec3(0.0, 0.0, 1.0)).normalized()
    down, height, width = ahead.cross(right), pictures.shape[1], pictures.shape[2]
    for world, row, column in pictures:
        light = vec3(0.0)
        for sample in range(4):
            x, y = column + 0.25 + sample % 2 / 2 - width / 2, row + 0.25 + sample // 2 / 2 - height / 2
            light += light_along(bodies, world, eye, (2.0 * width * ahead + x * right + y * down).normalized()) / 4
        pictures[world, row, column] = qd.cast(255.0 * qd.sqrt(min(light, 1.0)), qd.u8)
