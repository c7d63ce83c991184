"""Runs variants of the erosion model from the same start, and draws a shaded relief map of each."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import qdc
from PIL import Image, ImageDraw

Grid = npt.NDArray[Any]
Shape = tuple[int, int]
Ramp = dict[float, tuple[int, int, int]]

# From the shore to the peaks, and from the shore to the deep.
LAND: Ramp = {0: (96, 138, 84), 0.2: (140, 162, 98), 0.45: (196, 182, 130), 0.7: (170, 138, 110), 1: (252, 250, 246)}
SEA: Ramp = {0: (140, 196, 206), 0.12: (74, 146, 182), 1: (22, 58, 104)}
RIVER, PAPER, INK = (52, 118, 176), (244, 241, 234), (50, 50, 50)
PEAK = 1100  # metres
COLUMNS, MARGIN, CAPTION = 3, 8, 22


def noise(shape: Shape, roughness: float, seed: int) -> Grid:
    """Fractal noise that wraps around, with a standard deviation of one."""
    waves = np.hypot(*np.meshgrid(np.fft.fftfreq(shape[0]), np.fft.fftfreq(shape[1]), indexing="ij")) * max(shape)
    white = np.fft.fft2(np.random.default_rng(seed).normal(size=shape))
    field = np.fft.ifft2(white * (waves > 0) / np.maximum(waves, 2) ** (3 - roughness)).real
    return np.asarray(field / field.std())


def blend(ramp: Ramp, level: Grid) -> Grid:
    return np.stack([np.interp(level, list(ramp), channel) for channel in zip(*ramp.values(), strict=True)], -1)


def paint(height: Grid, drainage: Grid, depth: Grid) -> Grid:
    south, east = np.gradient(2.5 * height, np.sqrt(drainage.min()))
    light = (0.7 + 0.5 * (south + east)) / np.sqrt(1 + south**2 + east**2)
    land = blend(LAND, height / PEAK) * (0.42 + 0.8 * light.clip(0, 1))[..., None]
    wetness = np.log10(drainage / 3e6).clip(0, 1)[..., None]
    return np.where(height[..., None] > 0, land + wetness * (RIVER - land), blend(SEA, depth / depth.max()))


def erode(bundle: Path, arch: str, shape: Shape, steps: int) -> Image.Image:
    model = qdc.load(bundle, arch, extents={"ny": shape[0], "nx": shape[1]})
    relief = 0.75 + noise(shape, 0.9, seed=3)
    model.height.from_numpy(100 * relief.clip(0) * (1 + 0.03 * noise(shape, 2.5, seed=1)))

    # A variant has only the fields that its bindings need.
    if hasattr(model, "erodibility"):
        by_cell = 2e-5 * np.exp(0.5 * noise(shape, 0.6, seed=2))
        model.erodibility.from_numpy(by_cell if model.erodibility.shape else np.array(4e-5))
    has_data = np.ones(shape, bool)
    if hasattr(model, "boundary"):
        has_data = noise(shape, 0.3, seed=5) < 0.9
        model.boundary.has_data.from_numpy(has_data)

    model.evolve(steps)
    colours = paint(model.height.to_numpy(), model.drainage.to_numpy(), -relief)
    return Image.fromarray(np.where(has_data[..., None], colours, PAPER).clip(0, 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, default="erosion.jpg")
    parser.add_argument("--size", type=int, nargs=2, default=(420, 270), metavar=("NX", "NY"))
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--arch", default="cpu")
    options = parser.parse_args()

    nx, ny = options.size
    width, height, count = nx + MARGIN, ny + CAPTION, len(options.bundles)
    sheet = Image.new("RGB", (min(count, COLUMNS) * width + MARGIN, -(-count // COLUMNS) * height + MARGIN), PAPER)
    for position, bundle in enumerate(options.bundles):
        left, top = MARGIN + position % COLUMNS * width, MARGIN + position // COLUMNS * height
        sheet.paste(erode(bundle, options.arch, (ny, nx), options.steps), (left, top))
        ImageDraw.Draw(sheet).text((left, top + ny + 2), bundle.stem, INK, font_size=13)
    sheet.save(options.output, quality=85)


if __name__ == "__main__":
    main()
