"""The nine variants of examples/erosion agree with a serial model that shares no method with them."""

import itertools
import math
import shutil
import subprocess
import sys
from pathlib import Path

import compiler
import numpy as np
import pytest
import qdc
from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples/erosion"
VARIANTS = list(itertools.product(["periodic", "closed", "no-data"], ["constant", "scalar", "per-cell"]))
WIDTH, UPLIFT, DIFFUSIVITY, ERODIBILITY = 60_000, 1e-3, 0.05, 2e-5


def neighbours(cell, has_data, is_periodic):
    """Each with its distance in cells. Of two that are equally steep, as the sea is, water takes the first."""
    for step in sorted(itertools.product([-1, 0, 1], repeat=2), key=all):
        other = (cell[0] + step[0], cell[1] + step[1])
        wrapped = (other[0] % has_data.shape[0], other[1] % has_data.shape[1])
        if any(step) and (is_periodic or other == wrapped) and has_data[wrapped]:
            yield wrapped, math.hypot(*step)


def evolve(height, erodibility, has_data, is_periodic, steps, dt):
    """Visits the cells in order of height: downwards to add up the drainage, and upwards to erode."""
    height, spacing = height.astype(float), WIDTH / height.shape[1]
    land = [cell for cell in np.ndindex(height.shape) if has_data[cell] and height[cell] > 0]
    around = {cell: list(neighbours(cell, has_data, is_periodic)) for cell in land}
    for _ in range(steps):
        land.sort(key=height.__getitem__)
        receivers = {}
        for cell in land:
            slopes = [((height[cell] - height[it]) / far, it, far) for it, far in around[cell]]
            slope, *receiver = max(slopes, key=lambda each: each[0], default=[0])
            if slope > 0:
                receivers[cell] = receiver
        drainage = np.full(height.shape, spacing**2)
        for cell, (receiver, _) in reversed(receivers.items()):
            drainage[receiver] += drainage[cell]
        for cell in land:
            height[cell] += UPLIFT * dt
            if cell in receivers:
                receiver, far = receivers[cell]
                power = erodibility[cell] * math.sqrt(drainage[cell]) * dt / (far * spacing)
                height[cell] = (height[cell] + power * height[receiver]) / (1 + power)
        rate = DIFFUSIVITY * dt / spacing**2
        parts = math.ceil(rate / 0.2)
        for _ in range(parts):
            old = height.copy()
            for cell in land:
                height[cell] += rate / parts * sum(old[it] - old[cell] for it, far in around[cell] if far == 1)
    return height, drainage


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("erosion") / "project", ignore=lambda *_: ["build"])
    compiler.run("build", "--manifest", project / "qdc.toml")
    return project / "build"


def test_there_are_nine_variants(built):
    assert {path.name for path in built.glob("*.qdb")} == {f"erosion-{edge}-{rock}.qdb" for edge, rock in VARIANTS}


# The long step needs creep to be taken in two parts.
@pytest.mark.parametrize(("shape", "dt"), [((13, 21), 2e4), ((18, 67), 4e6)], ids=["13x21", "18x67"])
@pytest.mark.parametrize(("edge", "rock"), VARIANTS)
def test_a_variant_agrees_with_numpy(built, edge, rock, shape, dt):
    model = qdc.load(built / f"erosion-{edge}-{rock}.qdb", extents={"ny": shape[0], "nx": shape[1]})
    random = np.random.default_rng(5)
    height = random.uniform(-10, 400, shape).clip(0).astype("f4")
    erodibility = {"constant": ERODIBILITY, "scalar": 7e-6, "per-cell": random.uniform(5e-6, 5e-5, shape)}[rock]
    has_data = random.random(shape) > (0.15 if edge == "no-data" else -1)
    height[~has_data] = np.nan

    assert (hasattr(model, "erodibility"), hasattr(model, "boundary")) == (rock != "constant", edge == "no-data")
    model.height.from_numpy(height)
    if rock != "constant":
        model.erodibility.from_numpy(np.asarray(erodibility))
    if edge == "no-data":
        model.boundary.has_data.from_numpy(has_data)
    model.evolve(3, dt)

    expected, drainage = evolve(height, np.broadcast_to(erodibility, shape), has_data, edge == "periodic", 3, dt)
    np.testing.assert_allclose(model.drainage.to_numpy(), drainage, rtol=1e-6)
    np.testing.assert_allclose(model.height.to_numpy(), expected, rtol=1e-5)


def test_the_driver_draws_a_map_of_each_variant(built, tmp_path):
    bundles = [built / f"erosion-{name}.qdb" for name in ["periodic-constant", "closed-scalar", "no-data-per-cell"]]
    options = ["-o", tmp_path / "maps.png", "--size", "80", "50", "--steps", "10"]
    subprocess.run([sys.executable, "-W", "error", EXAMPLE / "draw.py", *bundles, *options], check=True)
    sheet = np.asarray(Image.open(tmp_path / "maps.png"))
    maps = [sheet[8:58, left : left + 80] for left in (8, 96, 184)]
    assert all((a != b).mean() > 0.2 for a, b in itertools.combinations(maps, 2))
