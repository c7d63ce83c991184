"""The corpus's SIMT cases on every device and size of subgroup, and their payloads for the GPUs that are not here."""

import itertools
import contextlib
import os
import re
from pathlib import Path

import check
import compiler
import numpy as np
import pytest
import qdc
from machine import GPUS
from test_conformance import assert_passes, needs  # noqa: F401
from test_llvm_payloads import amd_kernels, assert_ptx_is_valid, payloads
from test_shader_payloads import assert_metal_is_valid, assert_spirv_is_valid

CASES = sorted(check.ROOT.glob(f"cases/simt/*{check.SUFFIX}"))
WORKLOADS = check.ROOT.parents[1] / "bench/workloads"
TILES = [check.ROOT / f"cases/simt/tile{size}_cholesky.qd.py" for size in (16, 32)] + [
    WORKLOADS / "tile_cholesky.qd.py"
]
TILE_KERNELS = Path(__file__).with_name("tile_kernels.qd.py")
HOARD = Path(__file__).with_name("hoard.qd.py")
NOT_ON_METAL = {"f64", "fences"}
# The grid is one block of a CUDA device, and so shows a barrier that a thread past the loop's end would miss.
STAGES = {"unoptimized": (), "lanes": ("--stage", "lanes"), "grid": ("--stage", "grid")}
# The processors have waves of 64 and of 32.
LLVM_GPUS = ("--target=cuda", "--target=amdgpu:gfx90a", "--target=amdgpu:gfx11-generic")
every_case = pytest.mark.parametrize("case", CASES, ids=check.label)
on_lavapipe = pytest.mark.skipif(
    "vulkan" not in GPUS or "lvp" not in os.getenv("VK_DRIVER_FILES", ""), reason="no lavapipe"
)


@every_case
def test_case(assert_passes, case, device):  # noqa: F811
    if device.arch == "metal" and NOT_ON_METAL & needs(case):
        pytest.skip("Metal has no f64 and no fence")
    assert_passes(case, device.build(case), device.arch)


@on_lavapipe
@pytest.mark.parametrize("lanes", [4, 16])
@pytest.mark.parametrize(
    "case", [pytest.param(it, marks=[pytest.mark.cross] * ("tile32" in it.name)) for it in CASES], ids=check.label
)
def test_other_sizes_of_subgroup(assert_passes, build, monkeypatch, case, lanes):  # noqa: F811
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", str(32 * lanes))
    assert_passes(case, build(case, "--target", "vulkan"), "vulkan")


@pytest.mark.parametrize("stage", STAGES)
@every_case
def test_interpreted(assert_passes, build, case, stage):  # noqa: F811
    assert_passes(case, build(case), "interpreted", *STAGES[stage])


@every_case
def test_payloads(extract, case):
    index = extract(case, *LLVM_GPUS)
    assert_ptx_is_valid(index, 70)
    for payload in payloads(index, "amdgpu"):
        amd_kernels(index, payload)
    assert_spirv_is_valid(extract(case, "--target", "vulkan"))
    if not NOT_ON_METAL & needs(case):
        assert_metal_is_valid(extract(case, "--target", "metal"))


@pytest.mark.parametrize("source", TILES, ids=check.label)
def test_tiles_stay_in_registers(extract, source):
    index = extract(source, *LLVM_GPUS)
    for report in assert_ptx_is_valid(index, 70, 90):
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}
    kernels = [kernel for payload in payloads(index, "amdgpu") for kernel in amd_kernels(index, payload)]
    assert {kernel[".private_segment_fixed_size"] for kernel in kernels} == {0}


@pytest.mark.parametrize("size", [16, 32])
def test_a_strict_tile_has_the_interpreters_bits(device, tmp_path, size):
    """The interpreter runs a tile's ops as they are, and every target runs what they are lowered to."""
    if size == 32 and device.arch != "cpu" and "lvp" in os.getenv("VK_DRIVER_FILES", ""):
        pytest.skip("lavapipe takes over a minute to compile it")
    source, noise = TILE_KERNELS, np.random.default_rng(size).random((3, size, size))
    given = np.stack([noise[0] @ noise[0].T + size * np.eye(size), *noise[1:]]).astype("f4")
    flags = ("--fp", "strict", "-D", f"tile_kernels.SIZE={size}")
    np.save(tmp_path / "given.npy", given)
    compiler.run("run", source, "eliminate", f"a={tmp_path}/given.npy", "--arch", "interp", "--out", tmp_path, *flags)
    device.load(source, *flags).eliminate(given)
    np.testing.assert_array_equal(given, np.load(tmp_path / "a.npy"))


def test_a_loop_of_tile_updates_takes_each_step_once(device):
    """The CPU takes steps in groups, so the ranges leave each remainder. Small integers make every sum exact."""
    kernels, x = device.load(TILE_KERNELS), np.random.default_rng(0).integers(-9, 10, (16, 14)).astype("f4")
    for rows, start, end in itertools.product((16, 11), (0, 3), range(15)):
        out, steps = np.full((16, 16), np.nan, "f4"), x[:, start:end]
        kernels.subtract_products(x, rows, start, end, out)
        np.testing.assert_array_equal(out, np.eye(16) - (np.arange(16)[:, None] < rows) * steps @ steps.T)


@pytest.mark.parametrize(("target", "limit"), [("cuda", 48), ("amdgpu", 64), ("metal", 32)])
def test_too_much_shared_memory_is_refused_with_the_limit(target, limit):
    with pytest.raises(RuntimeError, match=f"needs 400000 bytes of shared memory.* allows {limit << 10}"):
        compiler.run("build", HOARD, "--target", target, "--emit", "asm", "--message-format", "json")


@on_lavapipe
def test_a_devices_own_limit_is_reported_by_the_loader(build):
    with pytest.raises(qdc.BundleError, match=r"needs 400000 bytes of shared memory in a block \(hoard.qd.py:\d+\)"):
        qdc.load(build(HOARD, "--target", "vulkan"), "vulkan").hoard(np.zeros(128, "f4"))


def test_truths_add_up_as_integers(device, tmp_path):
    (tmp_path / "truths.qd.py").write_text(
        "import quadrants as qd\n"
        "from quadrants.lang.simt import subgroup\n"
        "@qd.kernel\n"
        "def count(x: qd.types.NDArray[qd.i32, 1]):\n"
        "    for i in x:\n"
        "        x[i] = 10 * subgroup.reduce_all_add_tiled(x[i] > 0, 2) + subgroup.exclusive_add_tiled(x[i] > 0, 2)\n"
    )
    x = np.array([5, 1, 0, 2], "i4")
    device.load(tmp_path / "truths.qd.py").count(x)
    assert x.tolist() == [30, 31, 32, 32]


@pytest.mark.parametrize(
    ("operation", "is_allowed"), [("shuffle(x[i], 0) + ballot(x[i])", True), ("reduce_all_add(x[i])", False)]
)
def test_half_of_64_lanes_can_shuffle_but_not_reduce(tmp_path, operation, is_allowed):
    (tmp_path / "half.qd.py").write_text(
        "import quadrants as qd\n"
        "from quadrants.lang.simt.subgroup import ballot, reduce_all_add, shuffle\n"
        "@qd.kernel\n"
        "def first_warp(x: qd.types.NDArray[qd.u64, 1]):\n"
        "    qd.loop_config(block_dim=64)\n"
        "    for i in x:\n"
        "        if i % 64 < 32:\n"
        f"            x[i] = {operation}\n"
        "            qd.simt.warp.sync(qd.u32(0xFFFFFFFF))\n"
    )
    with contextlib.nullcontext() if is_allowed else pytest.raises(RuntimeError, match="some of the 64 lanes never"):
        compiler.run("build", tmp_path / "half.qd.py", "--target=amdgpu:gfx90a", "--emit=asm", "--message-format=json")
