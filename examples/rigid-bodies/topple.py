"""Topples a spiral of dominoes in each of twelve worlds, and writes an animation of them all.

The gaps widen from left to right, and friction grows from top to bottom.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import numpy.typing as npt
import qdc
from PIL import Image

if TYPE_CHECKING:
    import dominoes

GAPS, FRICTIONS = [0.42, 0.52, 0.62, 0.72], [0.08, 0.25, 0.5]
DOMINOES = 36
WIDTH, HEIGHT = 280, 190
EYE = (0.0, -13.5, 11.5)
FRAMES_PER_SECOND = 25


@dataclass
class Bodies:
    """The arrays stay on the module's device."""

    position: qdc.Array[tuple[int, int, int], np.float32]
    orientation: qdc.Array[tuple[int, int, int], np.float32]
    velocity: qdc.Array[tuple[int, int, int], np.float32]
    angular_momentum: qdc.Array[tuple[int, int, int], np.float32]


def spirals(m: qdc.Module, gaps: npt.NDArray[np.float64], count: int) -> Bodies:
    """A world for each gap. The outermost domino has just been flicked."""
    # Along r = pitch * angle, the distance from the centre is about pitch * angle**2 / 2.
    pitch, innermost = 0.2, 5.5
    angle = np.sqrt(innermost**2 + 2 * np.outer(np.arange(count)[::-1], gaps) / pitch)
    heading, zero = angle + np.arctan(angle) + np.pi, np.zeros_like(angle)
    flick = np.stack([-np.sin(heading), np.cos(heading), zero], axis=-1)
    flick[1:] = 0
    return Bodies(
        m.array(np.stack([pitch * angle * np.cos(angle), pitch * angle * np.sin(angle), zero + 0.5], -1), np.float32),
        m.array(np.stack([zero, zero, np.sin(heading / 2), np.cos(heading / 2)], -1), np.float32),
        m.array(np.cross(flick, [0, 0, 1]), np.float32),
        m.array(0.18 * flick, np.float32),
    )


def film(m: "dominoes.Module", frames: int) -> list[Image.Image]:
    gaps, frictions = np.meshgrid(GAPS, FRICTIONS)
    bodies, friction = spirals(m, gaps.ravel(), DOMINOES), m.array(frictions.ravel(), np.float32)
    pictures = np.zeros((gaps.size, HEIGHT, WIDTH, 3), np.uint8)
    sheets = []
    for _ in range(frames):
        m.photograph(bodies, EYE, pictures)
        framed = np.pad(pictures, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
        sheets.append(Image.fromarray(np.vstack([np.hstack(list(row)) for row in np.split(framed, len(FRICTIONS))])))
        m.advance(bodies, friction, 1 / FRAMES_PER_SECOND)
    return sheets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("animation", type=Path, help="a .gif, .webp or .png to write")
    parser.add_argument("--frames", type=int, default=160)
    parser.add_argument("--arch", default="auto")
    arguments = parser.parse_args()
    if arguments.frames < 1:
        parser.error("--frames must be at least 1")
    m = cast("dominoes.Module", qdc.load(arguments.bundle, arguments.arch))
    first, *rest = film(m, arguments.frames)
    first.save(arguments.animation, save_all=True, append_images=rest, duration=1000 // FRAMES_PER_SECOND, loop=0)


if __name__ == "__main__":
    main()
