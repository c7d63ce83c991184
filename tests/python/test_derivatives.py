"""Both modes agree with finite differences, which are taken in `f64`."""

import functools
import re
from pathlib import Path

import compiler
import derivatives
import pytest
import qdc

SOURCE = Path(__file__).with_name("derivative_kernels.qd.py")
WIDE = ("-D", "derivative_kernels.real=quadrants.f64")
NAMES = re.findall(r"@case\ndef (\w+)", SOURCE.read_text())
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
