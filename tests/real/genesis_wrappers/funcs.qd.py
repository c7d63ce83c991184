"""Kernels around some of Genesis's funcs. Build with `-I` naming the folder that holds the package."""

import genesis as gs
import quadrants as qd

# What `gs.init()` would set. It looks for devices, so it cannot run while compiling.
REAL = qd.f32
gs.qd_float, gs.qd_int, gs.qd_bool = REAL, qd.i32, qd.u1
qd.init(default_fp=REAL)

from genesis.engine import bvh  # noqa: E402
from genesis.engine.solvers.rigid.abd import misc  # noqa: E402
from genesis.utils import geom, linalg, raycast_qd  # noqa: E402

Reals = qd.types.NDArray[REAL, 1]
Points, Quaternions = (qd.types.NDArray[qd.types.vector(n, REAL), 1] for n in (3, 4))
Words, Matrices = qd.types.NDArray[qd.u32, 1], qd.types.NDArray[REAL, 3]


@qd.kernel
def rotate(points: Points, quaternions: Quaternions, out: Points):
    for i in out:
        out[i] = geom.qd_transform_by_quat(points[i], quaternions[i])


@qd.kernel
def euler_angles(quaternions: Quaternions, out: Points):
    for i in out:
        out[i] = geom.qd_quat_to_xyz(quaternions[i], 1e-7)


@qd.kernel
def hash01(keys: qd.types.NDArray[qd.math.ivec4, 1], out: Reals):
    for i in out:
        out[i] = geom.qd_hash01(*keys[i])


@qd.kernel
def atan2(y: Reals, x: Reals, out: Reals):
    for i in out:
        out[i] = geom.qd_atan2_fast(y[i], x[i])


@qd.kernel
def expand_bits(words: Words, out: Words):
    for i in out:
        out[i] = bvh._func_expand_bits(words[i])


@qd.kernel
def closest_points(points: Points, a: Points, b: Points, c: Points, out: Points):
    for i in out:
        out[i] = raycast_qd.closest_point_on_triangle(points[i], a[i], b[i], c[i])


@qd.kernel
def invert(matrices: Matrices, lower: Matrices, upper: Matrices, scratch: Matrices, out: Matrices):
    for batch in range(out.shape[2]):
        linalg.mat_inverse(matrices, lower, upper, scratch, out, out.shape[0], batch)


def bit_reduction(flags: qd.types.NDArray[qd.i32, 1]) -> int:
    return misc.kernel_bit_reduction(flags)


__all__ = ["rotate", "euler_angles", "hash01", "atan2", "expand_bits", "closest_points", "invert", "bit_reduction"]
