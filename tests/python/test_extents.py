"""Extents that are set at load."""

import json
import math
import subprocess
from pathlib import Path

import compiler
import interpreted
import numpy as np
import pytest
import qdc
from check import QDC

KERNELS = Path(__file__).with_name("extent_kernels.qd.py")
PRELUDE = "import quadrants as qd\nfrom qdc.compose import extent\nn = extent('n', 8)\n"
SIZES = [{}, {"nx": 37, "ny": 19}, {"ny": 1}, {"nx": 1, "ny": 0}]


def check_module(module, nx=6, ny=4):
    module.fill()
    cells = np.arange(nx * ny).reshape(nx, ny)
    np.testing.assert_array_equal(module.grid.to_numpy(), cells, strict=False)
    np.testing.assert_array_equal(module.blocked.to_numpy(), np.full((nx, ny), 100 * nx + ny))
    i, j = np.indices((nx, ny))
    np.testing.assert_array_equal(module.flat.to_numpy(), ((i == nx - 1) * 1 + (j == ny - 1)).ravel())
    np.testing.assert_array_equal(module.half.to_numpy(), np.arange(nx // 2, 0, -1))
    i, j = np.indices((nx + 2, 3), "f4")
    halo = np.stack([(i - 1) * np.float32(1 / nx), j if nx > 6 else -j], -1)
    np.testing.assert_array_equal(module.halo.to_numpy(), halo)

    assert module.numbers() == (nx * 2**40 + ny, 2 * nx, np.float32(math.sqrt(nx) / 2), max(nx, ny) + (1 / nx < 0.15))
    assert module.summary() == (nx + ny, nx / (ny - 1) if ny > 1 else 0, nx * ny - 1)
    module.shift(3)
    np.testing.assert_array_equal(module.grid.to_numpy(), np.roll(cells, -3, 0))


@pytest.mark.parametrize("extents", SIZES, ids=str)
def test_one_bundle_runs_at_any_size(device, extents):
    check_module(qdc.load(device.build(KERNELS), device.arch, extents=extents), **extents)


@pytest.mark.parametrize("flags", [(), ("--stage", "tasks")], ids=["source", "tasks"])
def test_the_interpreter_runs_at_another_size(build, flags):
    # The stand-in takes its shapes from a bundle, here one in which they are fixed.
    fixed = build(KERNELS, "-D", "extent_kernels.nx=9", "-D", "extent_kernels.ny=5")
    check_module(interpreted.Module(KERNELS, fixed, "--extent", "nx=9", "--extent", "ny=5", *flags), 9, 5)


def test_a_module_tells_its_extents(build):
    assert qdc.load(build(KERNELS), extents={"ny": 7}).extents() == {"nx": 6, "ny": 7}


def test_inspect_shows_extents_and_formulas(build):
    lines = compiler.run("inspect", build(KERNELS)).splitlines()
    assert {"extent nx = 6", "field halo: vector(2, f32)[nx + 2, 3]", "field flat: i32[nx * ny]"} <= set(lines)
    index = json.loads(compiler.run("inspect", build(KERNELS), "--json"))
    assert index["extents"] == [{"name": "nx", "default": 6}, {"name": "ny", "default": 4}]
    [halo] = [field for field in index["fields"] if field["name"] == "halo"]
    assert (halo["shape"], halo["formulas"]) == ([8, 3], ["nx + 2", None])


def test_run_sets_the_extents_of_a_bundle(build, tmp_path):
    compiler.run("run", build(KERNELS), "fill", "--extent", "nx=3", "--out", tmp_path)
    assert np.load(tmp_path / "grid.npy").tolist() == np.arange(12).reshape(3, 4).tolist()


@pytest.mark.parametrize(
    ("extents", "message"),
    [
        ({"nz": 1}, "the bundle has no extent `nz`; it has `nx`, `ny`"),
        ({"nx": 2**31}, "the extent `nx` must be from 0 to 2147483647, not 2147483648"),
        ({"nx": 0}, "with nx = 0, ny = 4, `1.0 / nx` divides by zero"),
        ({"nx": 2**16, "ny": 2**16}, "`nx * ny` is 4294967296, but an axis of field `flat` must be from 0 to"),
        ({"nx": 2**23}, "`nx * 1099511627776` needs more than 64 bits"),
    ],
)
def test_extents_that_cannot_be_are_refused(build, extents, message):
    with pytest.raises(ValueError) as refusal:
        qdc.load(build(KERNELS), extents=extents)
    assert message in str(refusal.value)
    flags = [f"--extent={name}={value}" for name, value in extents.items()]
    command = [QDC, "run", KERNELS, "fill", "--arch", "interp", "--message-format", "json", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stderr


def test_an_assertion_about_extents_is_tested_at_load(build, tmp_path):
    source = tmp_path / "fussy.qd.py"
    checks = "assert 2 <= n < 100 and 96 % (n - n % 2) == 0, 'blocks must fit'\nqd.static_assert(n != 4)\n"
    source.write_text(PRELUDE + checks + "assert n != 6, f'{n} is unlucky'\nx = qd.field(qd.i32, n)\n")
    assert qdc.load(build(source), extents={"n": 3}).x.shape == (3,)
    for n, message in [
        (1, "`assert 2 <= n` does not hold: blocks must fit"),
        (100, "`assert n < 100` does not hold: blocks must fit"),
        (10, "`assert (96 % (n - (n % 2))) == 0` does not hold: blocks must fit"),
        (4, "`assert n != 4` does not hold"),
        (6, "`assert n != 6` does not hold"),
    ]:
        with pytest.raises(ValueError) as refusal:
            qdc.load(build(source), extents={"n": n})
        assert str(refusal.value) == f"with n = {n}, {message}"


def test_an_extent_is_a_whole_number(build):
    with pytest.raises(ValueError, match="`nx` cannot be negative"):
        qdc.load(build(KERNELS), extents={"nx": -1})
    with pytest.raises(TypeError):
        qdc.load(build(KERNELS), extents={"nx": 2.5})


def test_a_debug_build_checks_against_the_size_at_load(build, tmp_path):
    source = tmp_path / "peek.qd.py"
    source.write_text(PRELUDE + "x = qd.field(qd.i32, n)\n@qd.kernel\ndef peek(i: int) -> int:\n    return x[i]\n")
    assert qdc.load(build(source, "--debug"), extents={"n": 10}).peek(9) == 0
    with pytest.raises(qdc.KernelError, match=r"index \[5\] is out of bounds for `x`, whose shape is \[5\]"):
        qdc.load(build(source, "--debug"), extents={"n": 5}).peek(5)


def test_tasks_depend_neither_on_defaults_nor_on_other_extents(tmp_path):
    def tasks(source):
        text = compiler.run("build", source, "--emit", "tasks")
        return text[text.index("\ntask @") :]

    changed = tmp_path / KERNELS.name
    changed.write_text(
        KERNELS.read_text().replace('nx, ny = extent("nx", 6)', '_, nx, ny = extent("n", 1), extent("nx", 64)')
    )
    assert tasks(changed) == tasks(KERNELS)
