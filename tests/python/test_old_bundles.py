"""A bundle of any format version so far loads and runs. These were built once, and no compiler takes part."""

from pathlib import Path

import numpy as np
import pytest
import qdc
from machine import GPUS, LEVELS

VERSIONS = sorted(Path(__file__).parents[2].glob("fixtures/bundles/v*"))
# A target with a colon is one of the tests' own, which needs payloads that no user has.
DEVICES = LEVELS + [gpu for gpu in GPUS if ":" not in gpu]


@pytest.fixture(params=[(version, device) for version in VERSIONS for device in DEVICES], ids=lambda it: it[1])
def m(request):
    version, device = request.param
    if device in LEVELS:
        return qdc.load(version / "cpu.qdb", cpu_level=device, extents={"n": 5})
    return qdc.load(version / "gpu.qdb", device, extents={"n": 5})


def test_arguments_and_results(m):
    u, v = np.arange(1001, dtype="f4"), np.ones(1001, "f4")
    m.saxpy(2, u, v)
    np.testing.assert_array_equal(v, 2 * u + 1)
    ball = m.inflate({"centre": [1.5, -2], "radius": -300}, 200)
    assert (ball.centre.tolist(), ball.radius) == ([3, -4], -100)
    assert m.halo.to_numpy().tolist() == [200 * i for i in range(-1, 6)]


def test_messages(m, capfd):
    m.report(-(2**40), 0.125 * 3)
    m.sync()
    assert capfd.readouterr().out == f"count {-(2**40)}, share 0.38\n"
    with pytest.raises(qdc.KernelError, match="0 rounds are too few"):
        m.energy(np.ones(1, "f4"), 0)


def test_plans(m):
    assert m.energy(np.arange(100, dtype="f4")) == 2475
    k = np.int32([100, 40, 7, 64])
    m.halve(k, np.array(1, "i4"))
    assert k.tolist() == [6, 2, 0, 4]
    m.mirror(k)
    for _ in range(10):
        m.double(k)
    assert k.tolist() == [4096, 0, 2048, 6144]


def test_gradients(m):
    m.x.from_numpy(np.float32([1, 2, 3, 4, 5]))
    m.loss(3)
    m.y.grad[None] = 1
    m.loss.grad(3)
    assert (m.y[None], m.x.grad.to_numpy().tolist()) == (165, [6, 12, 18, 24, 30])


def test_every_version_is_kept_and_the_next_is_refused_with_both_numbers(tmp_path):
    bundles = [(version / "cpu.qdb").read_bytes() for version in VERSIONS]
    newest = len(bundles)
    assert [bundle[8] for bundle in bundles] == list(range(1, newest + 1))
    (tmp_path / "next.qdb").write_bytes(bundles[-1][:8] + bytes([newest + 1, 0, 0, 0]))
    with pytest.raises(qdc.BundleError, match=f"format version {newest + 1}, but the newest .* is {newest}$"):
        qdc.load(tmp_path / "next.qdb")
