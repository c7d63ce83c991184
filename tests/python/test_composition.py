"""Parameters, helpers and bags cost nothing, and `-D` binds them."""

import json
import subprocess

import compiler
import pytest
from check import QDC

SOURCE = """\
import quadrants as qd
from qdc.compose import Bag, constant, extent, per_cell, scalar

n = extent("n", 8)
old, new = qd.field(qd.f32, n), qd.field(qd.f32, n)

@qd.func
def periodic(i):
    return i % n

@qd.func
def closed(i):
    return min(i, n - 1)

{declarations}

@qd.kernel
def step():
    for i in new:
        new[i] = 0.5 * {rate} * old[{beside}]
"""
COMPOSED = SOURCE.format(
    declarations="rate, inside = constant(1.0), periodic\nmodel = Bag(rate=rate) | Bag(edge=Bag(inside=inside))",
    rate="model.rate[i]",
    beside="model.edge.inside(i + 1)",
)
# Each binding, and how one would write it by hand.
RATES = {
    "constant(0.3)": ("", "0.3"),
    "scalar(qd.f32)": ("rate = qd.field(qd.f32, ())", "rate[None]"),
    "per_cell(qd.f32, n)": ("rate = qd.field(qd.f32, n)", "rate[i]"),
}
EDGES = {"periodic": "(i + 1) % n", "closed": "min(i + 1, n - 1)"}


@pytest.fixture
def write(tmp_path):
    def write(text, name="model"):
        (tmp_path / f"{name}.qd.py").write_text(text)
        return tmp_path / f"{name}.qd.py"

    return write


def optimized(source, *flags):
    return compiler.run("build", source, "--emit", "optimized", *flags)


def diagnostics(source, *flags):
    command = [QDC, "check", source, "--message-format", "json", *flags]
    return [json.loads(line) for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()]


def field_names(text):
    return [line.split()[1].removeprefix("@") for line in text.splitlines() if line.startswith("field")]


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize("rate", RATES)
def test_a_binding_gives_the_code_that_one_would_write(write, rate, edge):
    by_hand = SOURCE.format(declarations=RATES[rate][0], rate=RATES[rate][1], beside=EDGES[edge])
    exports = "__all__ = ['old', 'new', 'step'{}]"
    composed = write(COMPOSED + exports.format(", 'rate'"))
    expected = optimized(write(by_hand + exports.format(", 'rate'" if RATES[rate][0] else ""), "by_hand"))
    assert optimized(composed, f"-Dmodel.rate={rate}", f"-Dmodel.inside={edge}") == expected


def test_a_constant_leaves_no_field_and_no_load(write):
    text = optimized(write(COMPOSED), "-Dmodel.rate=constant(0.3)")
    assert field_names(text) == ["old", "new"]
    assert text.count("= load") == 1 and "const 0.15" in text


def test_a_field_that_a_define_makes_is_exported_without_all(write):
    source = write(SOURCE.format(declarations="rate = constant(1.0)", rate="rate[i]", beside="i"))
    assert field_names(optimized(source, "-Dmodel.rate=scalar(qd.f32)")) == ["rate", "old", "new"]
    assert diagnostics(source, "-Dmodel.rate=scalar(qd.f32)") == []


def test_a_bag_exports_each_field_once_and_a_name_of_its_own_comes_first(write):
    declarations = (
        "a, b = scalar(qd.f32), per_cell(qd.f32, n)\n"
        "first = Bag(a=a, inner=Bag(b=b, c=constant(1), size=1000), edge=closed)\n"
        "second = first | Bag(a=a, inner=Bag(d=scalar(qd.i32), size=10**3))\n"
        "__all__ = ['second', 'first', 'a']"
    )
    source = write(SOURCE.format(declarations=declarations, rate="1", beside="i"))
    assert field_names(optimized(source)) == ["a", "second.inner.b", "second.inner.d"]
    assert diagnostics(source) == []


@pytest.mark.parametrize(
    ("define", "severity", "meant"),
    [("model.inside=periodc", "error", "periodic"), ("model.insid=closed", "warning", "inside")],
)
def test_a_misspelt_binding_is_put_right(write, define, severity, meant):
    [diagnostic] = diagnostics(write(COMPOSED), "-D", define)
    assert diagnostic["severity"] == severity and diagnostic["help"].startswith(f"did you mean `{meant}`?")
