"""Both modes agree with finite differences, which are taken in `f64`.

`QDC_RANDOM_BATCHES=N` runs more of the random kernels.
"""

import functools
import os
import re
from pathlib import Path

import compiler
import derivatives
import pytest
import qdc
import random_smooth_kernels

SOURCE = Path(__file__).with_name("derivative_kernels.qd.py")
WIDE = ("-D", "derivative_kernels.real=quadrants.f64")
NAMES = re.findall(r"@case\ndef (\w+)", SOURCE.read_text())
BATCHES, KERNELS_IN_BATCH = int(os.environ.get("QDC_RANDOM_BATCHES", 1)), 4
OP_TABLE = Path(__file__).parents[2] / "src/ir/scalar_op.rs"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return derivatives.load_native(SOURCE, tmp_path_factory.mktemp("wide"), *WIDE)


@pytest.fixture(scope="module")
def expected(wide):
    x = derivatives.inputs(wide)
    return functools.cache(lambda name: (x, derivatives.jacobian(wide, name, x)))


def assert_both_modes(module, name, expected, tolerance):
    derivatives.assert_reverse_mode(module, name, *expected(name), tolerance)
    derivatives.assert_forward_mode(module, name, NAMES.index(name), *expected(name), tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_f64(wide, expected, name):
    assert_both_modes(wide, name, expected, 1e-7)


def test_f32(device, expected, subtests):
    module = device.load(SOURCE)
    for name in NAMES:
        with subtests.test(name):
            if name == "recursion" and device.arch != "cpu":
                with pytest.raises(qdc.BundleError, match="64 KiB of local arrays"):
                    module.recursion.grad()
                continue
            assert_both_modes(module, name, expected, 5e-5)


def test_the_kernels_use_every_differentiable_op():
    rows = re.split(r'\n    \w+\("(\w+)", \d\) \{', OP_TABLE.read_text().partition("\n}\n\nimpl ScalarOp {")[0])
    differentiable = {name for name, row in zip(rows[1::2], rows[2::2], strict=True) if "partials:" in row}
    text = compiler.run("build", SOURCE, "--emit", "ir")
    assert len(differentiable) > 20
    assert differentiable <= set(re.findall(r"f32 = (\w+)", text))


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_kernels(batch, tmp_path):
    text, names = random_smooth_kernels.module(range(batch * KERNELS_IN_BATCH, (batch + 1) * KERNELS_IN_BATCH))
    (tmp_path / "smooth.qd.py").write_text(text)
    module = derivatives.load_native(tmp_path / "smooth.qd.py", tmp_path)
    x = derivatives.inputs(module, batch)
    for position, name in enumerate(names):
        slopes = derivatives.jacobian(module, name, x)
        derivatives.assert_reverse_mode(module, name, x, slopes, 1e-7)
        derivatives.assert_forward_mode(module, name, position, x, slopes, 1e-7)
