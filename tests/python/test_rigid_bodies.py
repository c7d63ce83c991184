"""The example in examples/rigid-bodies obeys mechanics, and its script works."""

import runpy
import subprocess
import sys
from pathlib import Path

import compiler
import numpy as np
import pytest
import qdc
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples/rigid-bodies"
HALF = np.array([0.08, 0.26, 0.5])
UPRIGHT, FLAT = (0, 0, 0, 1), (0, 0.5**0.5, 0, 0.5**0.5)


@pytest.fixture
def bundle(build):
    return build(EXAMPLE / "dominoes.qd.py")


@pytest.fixture
def m(bundle):
    return qdc.load(bundle)


def boxes(position, orientation=UPRIGHT, velocity=(0, 0, 0), angular_momentum=(0, 0, 0), worlds=1):
    """The same boxes in each world."""
    given = dict(position=position, orientation=orientation, velocity=velocity, angular_momentum=angular_momentum)
    rows = {name: np.broadcast_to(it, (len(position), np.shape(it)[-1])) for name, it in given.items()}
    return {name: np.repeat(it[:, None], worlds, axis=1).astype(np.float32) for name, it in rows.items()}


def axes(orientation):
    """Each box's own x, y and z, as rows."""
    u, w = orientation[..., None, :3], orientation[..., None, 3:]
    return np.eye(3) + 2 * np.cross(u, np.cross(u, np.eye(3)) + w * np.eye(3))


def kinetic_energy(bodies):
    inertia = (np.sum(HALF**2) - HALF**2) / 3
    own = (axes(bodies["orientation"]) @ bodies["angular_momentum"][..., None])[..., 0]
    return (np.sum(bodies["velocity"] ** 2) + np.sum(own**2 / inertia)) / 2


def test_a_thrown_box_follows_a_parabola_and_keeps_the_energy_of_its_tumbling(m):
    bodies = boxes([(0, 0, 2)], velocity=(3, 0, 5), angular_momentum=(0.1, 0.3, 0.05))
    before = kinetic_energy(bodies)
    m.advance(bodies, np.ones(1, np.float32), 0.5, gravity=20)
    assert_allclose(bodies["position"][0, 0], (1.5, 0, 2), atol=3e-3)
    assert kinetic_energy(bodies) == pytest.approx(before, rel=1e-3)
    assert abs(bodies["orientation"][0, 0, 3]) < 0.9


def test_each_world_slides_as_far_as_its_own_friction_allows(m):
    friction = np.linspace(0.1, 0.6, 19, dtype=np.float32)
    bodies = boxes([(0, 0, HALF[0])], FLAT, velocity=(2, 0, 0), worlds=len(friction))
    m.advance(bodies, friction, 1.2, gravity=20)
    assert_allclose(bodies["position"][0, :, 0], 2**2 / (2 * friction * 20), rtol=0.01)


def test_a_glancing_collision_keeps_both_momenta_and_loses_energy(m):
    def momenta(bodies):
        spin = np.cross(bodies["position"], bodies["velocity"]) + bodies["angular_momentum"]
        return bodies["velocity"].sum(0), spin.sum(0)

    bodies = boxes([(0, 0, 2), (0.5, 0.1, 2.6)], velocity=[(2, 0, 0), (0, 0, 0)])
    before, energy = momenta(bodies), kinetic_energy(bodies)
    m.advance(bodies, np.full(1, 0.3, np.float32), 0.4, gravity=0)
    assert_allclose(momenta(bodies), before, atol=1e-3)
    assert bodies["velocity"][1, 0, 0] > 0.3 and abs(bodies["angular_momentum"][1, 0, 1]) > 0.02
    assert kinetic_energy(bodies) < energy


def test_dominoes_fall_only_where_they_can_reach_and_worlds_are_independent(m):
    spirals = runpy.run_path(EXAMPLE / "topple.py")["spirals"]
    both, alone = spirals(m, np.array([0.5, 1.5]), 5), spirals(m, np.array([0.5]), 5)
    m.advance(both, np.full(2, 0.3, np.float32), 2)
    m.advance(alone, np.full(1, 0.3, np.float32), 2)
    is_standing = axes(both.orientation.to_numpy())[..., 2, 2] > 0.9
    assert is_standing.T.tolist() == [[False] * 5, [False] + [True] * 4]
    assert_array_equal(alone.position.to_numpy()[:, 0], both.position.to_numpy()[:, 0])


def test_the_script_writes_an_animation_and_suits_its_stub(bundle, tmp_path):
    script = EXAMPLE / "topple.py"
    subprocess.run([sys.executable, script, bundle, tmp_path / "out.gif", "--frames", "3"], check=True)
    with Image.open(tmp_path / "out.gif") as animation:
        colourful = np.ptp(np.asarray(animation.convert("RGB")), axis=-1) > 80
        assert animation.n_frames == 3 and 0.03 < colourful.mean() < 0.3
    compiler.run("bindings", bundle, tmp_path / "dominoes.pyi")
    subprocess.run([sys.executable, "-m", "mypy", "--strict", script], cwd=tmp_path, check=True)
