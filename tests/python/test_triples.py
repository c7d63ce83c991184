"""Code for every triple is freestanding, and gives the right results when it is linked and run on Linux.

The tests that are marked `cross` need qemu or are slow, and `make test-cross` runs them.
"""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

import check
import compiler
import foreign
import numpy as np
import pytest
import qdc
import test_math
from machine import LEVELS
from run_case import judge
from test_conformance import CASES, SMALL_CASES
from test_random_kernels import assert_agrees, batch  # noqa: F401

OBJDUMP = Path(os.environ.get("LLVM_SYS_221_PREFIX", "/usr/lib/llvm-22"), "bin/llvm-objdump")
KERNELS = Path(__file__).with_name("foreign_kernels.qd.py")
FORMATS = {
    "x86_64-unknown-linux-gnu": "elf64-x86-64",
    "x86_64-apple-darwin": "mach-o 64-bit x86-64",
    "x86_64-pc-windows-msvc": "coff-x86-64",
    "aarch64-unknown-linux-gnu": "elf64-littleaarch64",
    "aarch64-apple-darwin": "mach-o arm64",
    "aarch64-pc-windows-msvc": "coff-arm64",
}
EVERY_TRIPLE = [f"--target=cpu:{triple}" for triple in FORMATS]


def routes():
    """This machine's own triple is left to the other tests."""
    for triple in FORMATS:
        if triple.startswith(platform.machine()):
            if "linux" not in triple:
                yield from (pytest.param((triple, level), id=f"{triple}-{level}") for level in LEVELS)
        elif triple.startswith("aarch64"):
            yield pytest.param((triple, "neon"), id=triple, marks=pytest.mark.cross)


@pytest.fixture(params=list(routes()))
def triple(request, monkeypatch):
    name, level = request.param
    monkeypatch.setenv("QDC_CPU_LEVEL", level)
    return name


@pytest.fixture
def kernels(build, triple):
    with foreign.Module(build(KERNELS, *EVERY_TRIPLE), triple) as module:
        yield module


@pytest.mark.parametrize("source", [*CASES, KERNELS], ids=check.label)
def test_objects_are_freestanding(build, source, tmp_path):
    index = json.loads(compiler.run("inspect", build(source, *EVERY_TRIPLE), "--json", "--extract", tmp_path))
    tasks = {task["symbol"] for entry in index["entries"] for task in entry["tasks"]}
    for triple, format_name in FORMATS.items():
        objects = list(tmp_path.glob(f"{triple}-*.o"))
        assert len(objects) == len(tasks) * (3 if triple.startswith("x86_64") else 1)
        dump = subprocess.check_output([OBJDUMP, "--syms", "--disassemble", *objects], text=True)
        assert dump.count(f"file format {format_name}") == len(objects)
        # An undefined symbol, as COFF and as the others show it, or the register that some systems reserve.
        assert not re.findall(r"\(sec +0\).*|\*UND\*.*|[ \t\[][wx]18\b.*", dump)


@pytest.mark.parametrize("case", SMALL_CASES, ids=check.label)
def test_corpus(build, case, triple):
    bundle = build(case, *EVERY_TRIPLE)
    with foreign.Module(bundle, triple) as module:
        assert judge(case, bundle, module) == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@test_math.each_float
def test_strict_mathematics_gives_the_bits_of_this_machine(build, monkeypatch, triple, type_name):
    bundle = build(test_math.KERNELS, "--fp", "strict", *EVERY_TRIPLE)
    with foreign.Module(bundle, triple) as module:
        monkeypatch.delenv("QDC_CPU_LEVEL")
        native = qdc.load(bundle)
        for name, (_, hard_cases, *_) in (test_math.APPROXIMATE | test_math.EXACT).items():
            operands = test_math.operands_for(hard_cases, type_name)
            actual, expected = (test_math.run(each, name, type_name, operands) for each in (module, native))
            test_math.assert_all(test_math.identical(actual, expected), operands, actual, expected)


def test_min_and_max_ignore_every_kind_of_nan(kernels):
    quiet, signalling = np.array([0x7FC00000, 0x7F800001], np.uint32).view(np.float32)
    values = np.array([quiet, signalling, -np.inf, 2, 1], np.float32)
    x, y = (axis.ravel() for axis in np.meshgrid(values, values))
    out = np.zeros((2, x.size), np.float32)
    assert kernels.extremes(x, y, out) == 2
    x, y = (np.where(np.isnan(each), quiet, each) for each in (x, y))
    np.testing.assert_array_equal(out, [np.fmin(x, y), np.fmax(x, y)])


def test_a_frame_of_many_pages_keeps_its_arguments(kernels):
    places = np.arange(37, dtype=np.int32) * 8
    expected = places * 3 + np.arange(37)
    kernels.look_up_in_large_frame(places, 3)
    np.testing.assert_array_equal(places, expected)


def test_components_keep_their_places_under_any_mask(kernels):
    # Whole vectors of active and of idle lanes, then every mixture of four.
    wanted = np.concatenate([np.repeat([1, 0], 16), (np.arange(16)[:, None] >> np.arange(4) & 1).ravel(), [1]])
    rotations = {name: kernel for name, kernel in vars(kernels).items() if name.startswith("rotate_")}
    assert rotations
    for name, rotate in rotations.items():
        _, dtype, width = name.split("_")
        source = np.arange(len(wanted) * int(width)).astype(dtype).reshape(len(wanted), -1)
        everywhere, where_wanted = np.zeros_like(source), np.ones_like(source)
        rotate(source, wanted.astype(np.int32), everywhere, where_wanted)
        np.testing.assert_array_equal(everywhere, np.roll(source, -1, axis=1), name)
        np.testing.assert_array_equal(where_wanted, np.where(wanted[:, None], everywhere + 1, 1), name)


@pytest.mark.cross
def test_random_kernels(batch, build, triple):  # noqa: F811
    source, expected = batch
    with foreign.Module(build(source, "--fp", "strict", *EVERY_TRIPLE), triple) as module:
        assert_agrees(module, source, expected)


def test_an_unknown_triple_is_refused_with_the_known_ones():
    with pytest.raises(RuntimeError, match=r"(?s)status 2.*the triples are .*aarch64-apple-darwin"):
        compiler.run("build", KERNELS, "--target", "cpu:riscv64-unknown-linux-gnu")
