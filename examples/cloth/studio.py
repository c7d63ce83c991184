"""Photographs a grid of points as a surface, above a ball and a floor.

A picture is the mean of many exposures. Each has one lamp in a new place and the camera moved by part of a pixel, which
gives soft shadows and smooth edges.
"""

import math

import quadrants as qd
from quadrants.math import vec2, vec3

Picture = qd.types.NDArray[qd.types.vector(3, qd.u8), 2]

SUBJECT = vec3(0.0, 0.7, 0.0)
LAMP_DISTANCE, SHADOW_PIXELS = 6.0, 768
# A depth buffer holds a depth above a triangle's number, so that one atomic finds the nearest.
TRIANGLE_BITS, FARTHEST, NOTHING = 15, 12.0, 2**31 - 1
DEPTH_STEP = FARTHEST / 2 ** (31 - TRIANGLE_BITS)


@qd.dataclass
class Ball:
    centre: vec3
    radius: qd.f32
    spin: qd.f32

    @qd.func
    def distance_along(self, origin, ray):
        nearest = (self.centre - origin).dot(ray)
        inside = self.radius**2 - (origin + nearest * ray - self.centre).norm_sqr()
        return nearest - qd.sqrt(inside) if inside > 0.0 and nearest > 0.0 else 1e9


@qd.dataclass
class View:
    eye: vec3
    axes: qd.math.mat3
    focus: qd.f32
    middle: vec2

    @qd.func
    def project(self, point):
        """Its row, column and depth."""
        seen = self.axes @ (point - self.eye)
        return vec3(self.middle + self.focus * seen.xy / seen.z, seen.z)

    @qd.func
    def ray(self, pixel):
        return (self.axes.transpose() @ vec3((pixel - self.middle) / self.focus, 1.0)).normalized()


@qd.func
def look_from(eye, zoom, shape, shift):
    ahead = (SUBJECT - eye).normalized()
    right = ahead.cross(vec3(0.0, 1.0, 0.0)).normalized()
    return View(
        eye, qd.Matrix.rows([ahead.cross(right), right, ahead]), zoom * shape[0], 0.5 * qd.Vector(shape) + shift
    )


@qd.func
def scattered(n):
    """The nth of a sequence of points that cover the unit square evenly."""
    return (0.5 + n * vec2(0.7548777, 0.5698403)) % 1.0


@qd.func
def lamp(exposure):
    """Its direction and colour: by turns a part of the warm sun, and a part of the cool sky."""
    spot = scattered(exposure // 2)
    around = qd.sqrt(spot.x) * vec2(qd.cos(2 * math.pi * spot.y), qd.sin(2 * math.pi * spot.y))
    direction, colour = vec3(-0.75 + 0.12 * around.x, 0.9, 0.55 + 0.12 * around.y), vec3(2.9, 2.55, 2.1)
    if exposure % 2:
        direction, colour = vec3(around.x, 1.05 - spot.x, around.y), vec3(1.5, 1.75, 2.2)
    return direction.normalized(), colour


@qd.data_oriented
class Studio:
    def __init__(self, points, pattern):
        self.points, self.pattern, self.cells = points, pattern, points.shape[0] - 1
        assert 2 * self.cells**2 <= 2**TRIANGLE_BITS
        self.shadows = qd.field(qd.i32, shape=(SHADOW_PIXELS, SHADOW_PIXELS))

    @qd.func
    def corners(self, triangle):
        cell, flip = qd.Vector([triangle // 2 // self.cells, triangle // 2 % self.cells]), triangle % 2
        return cell + flip, cell + qd.Vector([1, 0]), cell + qd.Vector([0, 1])

    @qd.func
    def normal(self, p):
        down = self.points[min(p.x + 1, self.cells), p.y] - self.points[max(p.x - 1, 0), p.y]
        return down.cross(self.points[p.x, min(p.y + 1, self.cells)] - self.points[p.x, max(p.y - 1, 0)])

    @qd.func
    def rasterise(self, view, depths: qd.template()):
        for pixel in qd.grouped(depths):
            depths[pixel] = NOTHING
        for triangle in range(2 * self.cells**2):
            a, b, c = [view.project(self.points[corner]) for corner in self.corners(triangle)]
            first = max(qd.ceil(min(a, b, c).xy, int), 0)
            last = min(qd.floor(max(a, b, c).xy, int), qd.Vector(depths.shape) - 1)
            for row, column in qd.ndrange((first.x, last.x + 1), (first.y, last.y + 1)):
                weights = barycentric(a.xy, b.xy, c.xy, vec2(row, column))
                if weights.min() >= -1e-4:
                    depth = int(weights.dot(vec3(a.z, b.z, c.z)) / DEPTH_STEP)
                    qd.atomic_min(depths[row, column], depth << TRIANGLE_BITS | triangle)

    @qd.func
    def is_shaded(self, light, point):
        seen = light.project(point)
        texel = qd.math.clamp(qd.round(seen.xy, int), 0, SHADOW_PIXELS - 1)
        blocker = self.shadows[texel]
        return blocker != NOTHING and (blocker >> TRIANGLE_BITS) * DEPTH_STEP < seen.z

    @qd.kernel
    def expose(self, exposure: int, eye: vec3, ball: Ball, depths: qd.types.NDArray, film: qd.types.NDArray):
        to_lamp, lamp_colour = lamp(exposure)
        light = look_from(SUBJECT + LAMP_DISTANCE * to_lamp, 1.6, self.shadows.shape, 0.0)
        camera = look_from(eye, 2.3, film.shape, scattered(exposure) - 0.5)
        self.rasterise(light, self.shadows)
        self.rasterise(camera, depths)
        for row, column in film:
            ray = camera.ray(vec2(row, column))
            distance, normal, colour = eye.y / max(-ray.y, 1e-3), vec3(0.0, 1.0, 0.0), vec3(0.55, 0.54, 0.52)
            if ball.distance_along(eye, ray) < distance:
                distance, colour = ball.distance_along(eye, ray), vec3(0.05, 0.25, 0.3)
                normal = (eye + distance * ray - ball.centre) / ball.radius
            nearest = depths[row, column]
            to_cloth = (nearest >> TRIANGLE_BITS) * DEPTH_STEP / ray.dot(camera.axes[2, :])
            if nearest != NOTHING and to_cloth < distance:
                i, j, k = self.corners(nearest % 2**TRIANGLE_BITS)
                a, b, c = [camera.project(self.points[corner]).xy for corner in (i, j, k)]
                w = barycentric(a, b, c, vec2(row, column))
                at = (w.x * i + w.y * j + w.z * k) / self.cells
                normal = (w.x * self.normal(i) + w.y * self.normal(j) + w.z * self.normal(k)).normalized(1e-12)
                distance, colour = to_cloth, self.pattern(at.x, at.y)
                normal *= -qd.math.sign(normal.dot(ray))
            point = eye + distance * ray + 0.008 * normal
            if not self.is_shaded(light, point) and ball.distance_along(point, to_lamp) > FARTHEST:
                sheen = 0.06 * max(normal.dot((to_lamp - ray).normalized()), 0.0) ** 24
                film[row, column] += lamp_colour * (colour + sheen) * max(normal.dot(to_lamp), 0.0)
            film[row, column] += (0.12 - 0.1 * normal.y) * colour

    def photograph(self, eye: vec3, ball: Ball, exposures: int, picture: Picture):
        """Draw the cloth and the ball as they look from `eye`. The more exposures, the softer the shadows."""
        depths, film = qd.ndarray(qd.i32, picture.shape[:2]), qd.ndarray(vec3, picture.shape[:2])
        for exposure in range(exposures):
            self.expose(exposure, eye, ball, depths, film)
        develop(film, 1.5 / exposures, picture)


@qd.func
def barycentric(a, b, c, p):
    areas = vec3((b - p).cross(c - p), (c - p).cross(a - p), (a - p).cross(b - p))
    return areas / areas.sum()


@qd.kernel
def develop(film: qd.types.NDArray, gain: float, picture: Picture):
    for pixel in qd.grouped(picture):
        picture[pixel] = qd.cast(255.0 * (1.0 - qd.exp(-gain * film[pixel])) ** (1 / 2.2), qd.u8)
