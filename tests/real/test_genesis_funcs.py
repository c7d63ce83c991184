"""Some of Genesis's funcs, compiled from the installed package and compared with independent answers."""

from pathlib import Path

import numpy as np
import pytest
from qdc import load
from scipy.spatial.transform import Rotation

WRAPPER = Path(__file__).with_name("genesis_wrappers") / "funcs.qd.py"
COUNT = 1001


@pytest.fixture(scope="module", params=[np.float32, np.float64])
def real(request):
    return request.param


@pytest.fixture(scope="module")
def funcs(real, qdc, site_packages, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("funcs") / "funcs.qdb"
    precision = f"funcs.REAL=qd.f{np.finfo(real).bits}"
    qdc("build", WRAPPER, "-I", site_packages, "-D", precision, "--target", "cpu", "-o", bundle)
    return load(bundle)


@pytest.fixture
def normal(real):
    generator = np.random.default_rng(0)
    return lambda *shape: generator.normal(size=shape).astype(real)


def computed(kernel, *arguments, like):
    out = np.zeros_like(like)
    kernel(*arguments, out)
    return out


def assert_close(actual, expected, epsilons):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=epsilons * np.finfo(actual.dtype).eps)


def rotations(quaternions):
    return Rotation.from_quat(quaternions.astype(np.float64), scalar_first=True)


def test_the_wrapper_builds_for_every_target(qdc, site_packages, tmp_path):
    targets = [f"--target={target}" for target in ("cpu", "cuda", "amdgpu", "vulkan", "metal")]
    qdc("build", WRAPPER, "-I", site_packages, *targets, "-o", tmp_path / "funcs.qdb")


def test_transform_by_quat(funcs, normal):
    points, quaternions = normal(COUNT, 3), normal(COUNT, 4)
    assert_close(computed(funcs.rotate, points, quaternions, like=points), rotations(quaternions).apply(points), 16)


def test_quat_to_xyz(funcs, normal):
    quaternions = normal(COUNT, 4)
    expected = rotations(quaternions).as_euler("XYZ")
    # A quaternion of no length takes a branch of its own.
    quaternions[0] = expected[0] = 0
    angles = computed(funcs.euler_angles, quaternions, like=normal(COUNT, 3))
    # Roll and yaw are ill-conditioned as the pitch nears a right angle.
    weights = np.cos(expected[:, 1:2]).astype(angles.dtype)
    assert_close(angles * weights, expected * weights, 16)


def test_hash01(funcs, real):
    keys = np.array([[1, 2, 3, 4]], np.int32)
    assert computed(funcs.hash01, keys, like=np.zeros(1, real)).tolist() == [0.37124061584472656]


def test_atan2_fast(funcs, normal, real):
    y, x = normal(COUNT), normal(COUNT)
    y[0], x[0] = 0, -1
    angles = computed(funcs.atan2, y, x, like=x)
    # Its polynomial is good to 4e-8.
    error = np.abs(angles - np.arctan2(y, x, dtype=np.float64))
    assert error.max() <= 4e-8 + 4 * np.finfo(real).eps
    # It asks for the default type while compiling, and gives the last such number that is not past pi.
    assert angles[0] == {np.float32: np.nextafter(np.float32(np.pi), np.float32(0)), np.float64: np.pi}[real]


def test_expand_bits(funcs):
    words = np.arange(1024, dtype=np.uint32)
    spread = computed(funcs.expand_bits, words, like=words).tolist()
    assert spread == [int("00".join(f"{word:b}"), 2) for word in words] and spread[1023] == 0x9249249


def closest_point(point, corners):
    """The nearest of the projections onto each edge, and onto the plane if that falls inside."""
    candidates = []
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        edge = end - start
        candidates.append(start + edge * np.clip((point - start) @ edge / (edge @ edge), 0, 1))
    sides = (corners[1:] - corners[0]).T
    weights = np.linalg.lstsq(sides, point - corners[0])[0]
    if weights.min() >= 0 and weights.sum() <= 1:
        candidates.append(corners[0] + sides @ weights)
    return min(candidates, key=lambda candidate: np.linalg.norm(candidate - point))


def test_closest_point_on_triangle(funcs, normal):
    points = normal(COUNT, 3)
    corners = 0.2 * normal(3, COUNT, 3) + 2 * np.eye(3, dtype=points.dtype)[:, None] - 1
    triangles = corners.astype(np.float64).swapaxes(0, 1)
    expected = [closest_point(point, triangle) for point, triangle in zip(points, triangles, strict=True)]
    assert_close(computed(funcs.closest_points, points, *corners, like=points), expected, 16)


@pytest.mark.parametrize("size", [1, 7])
def test_mat_inverse(funcs, normal, real, size):
    # It does not pivot, so the diagonal dominates.
    matrices = normal(size, size, COUNT) + 12 * np.eye(size, dtype=real)[..., None]
    scratch = [np.zeros_like(matrices) for _ in range(3)]
    inverses = computed(funcs.invert, matrices, *scratch, like=matrices)
    products = np.einsum("ijb,jkb->bik", matrices, inverses)
    assert_close(products, np.broadcast_to(np.eye(size), products.shape), 16)


def test_bit_reduction(funcs):
    flags = np.zeros(100_003, np.int32)
    assert funcs.bit_reduction(flags) == 0
    flags[[0, 17, 50_000, -1]] = 1, 6, 4, -(2**31)
    assert funcs.bit_reduction(flags) == 7 - 2**31
