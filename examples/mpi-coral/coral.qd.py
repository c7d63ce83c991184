"""Gray-Scott reaction and diffusion, on one strip of a dish whose opposite edges are joined.

A strip is an array of [row, chemical, column], so that a row is one message. Its first and last rows are its halo:
copies of its neighbours' rows. No kernel here knows of ranks.
"""

import math
from dataclasses import dataclass

import quadrants as qd
from quadrants.math import vec2, vec3

Strip = qd.types.NDArray[qd.f32, 3]
FOOD, CORAL = 0, 1


@dataclass
class Place:
    """Where a strip lies in the dish."""

    first_row: qd.i32
    dish_rows: qd.i32


@qd.func
def from_middle(place: Place, strip: qd.template(), row, column):
    """In heights of the dish."""
    return (vec2(place.first_row + row - 1, column) - 0.5 * vec2(place.dish_rows, strip.shape[2])) / place.dish_rows


@qd.kernel
def sow(place: Place, strip: Strip):
    """Fill a strip with food, and scatter spores on it that depend only on where it lies."""
    for row, column in qd.ndrange((1, strip.shape[0] - 1), strip.shape[2]):
        patch = qd.u32((place.first_row + row - 1) // 6 * 7919 + column // 6) * qd.u32(0x9E3779B1)
        is_spore = (patch ^ patch >> 15) * qd.u32(0x85EBCA6B) >> 26 == 0
        strip[row, FOOD, column] = 0.5 if is_spore else 1.0
        strip[row, CORAL, column] = 0.35 if is_spore else 0.0


@qd.func
def react(place: Place, old: qd.template(), new: qd.template(), row, left, column, right):
    here, around = vec2(0.0), vec2(0.0)
    for k in qd.static((FOOD, CORAL)):
        sides = old[row - 1, k, column] + old[row + 1, k, column] + old[row, k, left] + old[row, k, right]
        corners = old[row - 1, k, left] + old[row - 1, k, right] + old[row + 1, k, left] + old[row + 1, k, right]
        here[k], around[k] = old[row, k, column], 0.2 * sides + 0.05 * corners
    # Holes in the middle of the dish give way to a maze, and that to spots.
    outward = min(from_middle(place, old, row, column).norm(), 0.85)
    feed, kill = 0.037, 0.0575 + 0.0095 * outward
    eaten = here[FOOD] * here[CORAL] ** 2
    reaction = vec2(feed * (1.0 - here[FOOD]) - eaten, eaten - (feed + kill) * here[CORAL])
    new[row, FOOD, column], new[row, CORAL, column] = here + reaction + vec2(1.0, 0.5) * (around - here)


@qd.kernel
def grow(place: Place, start: qd.i32, stop: qd.i32, old: Strip, new: Strip):
    """Advance the rows from `start` up to `stop` by one step."""
    last = old.shape[2] - 1
    for row, column in qd.ndrange((start, stop), (1, last)):
        react(place, old, new, row, column - 1, column, column + 1)
    for row in range(start, stop):
        react(place, old, new, row, last, 0, 1)
        react(place, old, new, row, last - 1, last, 0)


@qd.kernel
def paint(place: Place, strip: Strip, picture: qd.types.NDArray[qd.types.vector(3, qd.u8), 2]):
    """Draw the coral in relief. The halo must be up to date."""
    width = picture.shape[1]
    for line, column in picture:
        row = line + 1
        down = strip[row + 1, CORAL, column] - strip[row - 1, CORAL, column]
        right = strip[row, CORAL, (column + 1) % width] - strip[row, CORAL, (column - 1) % width]
        lit = max(vec3(-7.0 * down, -7.0 * right, 1.0).normalized().dot(vec3(-0.48, -0.36, 0.8)), 0.0)
        outward = from_middle(place, strip, row, column).norm()
        hue = 0.55 + 0.45 * qd.cos(math.tau * (vec3(0.0, 0.2, 0.42) + 0.55 * outward - 0.1))
        cover = qd.math.smoothstep(0.1, 0.26, strip[row, CORAL, column])
        colour = qd.math.mix(vec3(0.02, 0.05, 0.11), hue * (0.25 + 0.85 * lit) + 0.45 * lit**30, cover)
        picture[line, column] = qd.cast(255.0 * min(colour, 1.0), qd.u8)
