"""`qdc gradcheck` passes gradients that are right, names what is wrong in others, and says when it cannot tell."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from check import QDC
from machine import GPUS

HEADER = """\
import quadrants as qd

REAL = qd.f32
Line = qd.types.NDArray[REAL, 1]
x = qd.field(REAL, shape=4, needs_grad=True)
y = qd.field(REAL, shape=4, needs_grad=True)
loss = qd.field(REAL, shape=(), needs_grad=True)
"""
SMOOTH = """
@qd.kernel
def f(k: REAL):
    for i in x:
        y[i] = qd.sin(k * x[i]) * x[(i + 1) % 4]
        loss[None] += qd.exp(x[i])
"""
# Its gradient is off by `factor` at the index `at`.
CUSTOM = """
@qd.kernel
def square(a: Line, b: Line):
    for i in a:
        b[i] = a[i] * a[i]

@qd.kernel
def back(a: Line, b: Line, at: qd.i32, factor: REAL):
    for i in a:
        a.grad[i] += 2 * a[i] * b.grad[i] * (factor if i == at else 1)
        b.grad[i] = 0

@qd.ad.grad_replaced
def f(a: Line, b: Line, at: int = 0, factor: float = 1.0) -> None:
    square(a, b)

@qd.ad.grad_for(f)
def backward(a: Line, b: Line, at: int, factor: float) -> None:
    back(a, b, at, factor)

__all__ = ["f"]
"""
NUMBER = r"(-?[\d.]+e-?\d+|NaN|inf)"


def elementwise(expression, *params):
    return f"""
@qd.kernel
def f({", ".join(["a: Line", "b: Line", *params])}):
    for i in a:
        b[i] = {expression}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def given(name, values):
    np.save(f"{name}.npy", np.asarray(values, np.float32))
    return f"{name}={name}.npy"


def gradcheck(source, *arguments, arch="interp", error=None):
    """`error` is the code that it must fail with. The interpreter spares the time of generating code."""
    Path("sim.qd.py").write_text(HEADER + source)
    command = [QDC, "gradcheck", "sim.qd.py", "f", *arguments, "--arch", arch, "--message-format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    done.diagnostics = [json.loads(line) for line in done.stderr.splitlines()]
    errors = [it for it in done.diagnostics if it["severity"] == "error"]
    assert (done.returncode, [it["code"] for it in errors]) == ((1, [error]) if error else (0, [])), done
    assert ("agrees with finite differences" in done.stdout) == (error is None)
    done.error = errors[0] if errors else None
    done.warnings = {it["code"]: it["message"] for it in done.diagnostics if it["severity"] == "warning"}
    rows = (re.split(r"  +", line) for line in done.stdout.splitlines()[1:] if "  " in line)
    done.results = {re.split(r"\[| ", row[0])[0]: row[1] for row in rows}
    return done


def wrong(source, *arguments, **options):
    """The worst element, its gradient and its finite difference."""
    error = gradcheck(source, *arguments, error="wrong-gradient", **options).error
    assert error["labels"][0]["file"] == "sim.qd.py"
    pattern = rf"at `(.+)`, the gradient is {NUMBER} and the finite difference is {NUMBER} ± \S+ an error of"
    element, gradient, difference = re.search(pattern, error["message"]).groups()
    return element, float(gradient), float(difference)


@pytest.mark.parametrize("arch", ["cpu", "interp", *(target for target in GPUS if ":" not in target)])
def test_each_device_passes_what_is_right_and_fails_what_is_wrong(arch):
    assert gradcheck(CUSTOM, arch=arch).results == {"a": "ok", "b": "not an input"}
    assert wrong(CUSTOM, "at=3", "factor=1.1", arch=arch)[0] == "a[3]"


@pytest.mark.parametrize("real, factor", [("f16", 1.75), ("f32", 1.02), ("f64", 1.0001)])
def test_the_tolerance_suits_the_type(real, factor):
    flags = ["-D", f"sim.REAL=qd.{real}"]
    assert gradcheck(SMOOTH, "k=2", *flags).results == {"x": "ok", "y": "not an input", "loss": "ok"}
    element, gradient, difference = wrong(CUSTOM, "at=2", f"factor={factor}", *flags)
    assert element == "a[2]" and gradient / difference - 1 == pytest.approx(factor - 1, rel=0.1)


def test_the_tolerance_can_be_set():
    gradcheck(CUSTOM, "factor=1.05", "--rtol", "0.1")
    gradcheck(CUSTOM, "factor=1.05", "--atol", "1")
    wrong(CUSTOM, "factor=1.003", "--rtol", "1e-3")


def test_a_stop_grad_is_found_with_the_true_derivative_at_the_source_s_own_index():
    source = """
v = qd.Vector.field(2, REAL, shape=3, offset=-1, needs_grad=True)

@qd.kernel
def f():
    for i in v:
        qd.stop_grad(v)
        loss[None] += v[i].norm_sqr()
"""
    values = given("v", [[1, 2], [3, -7], [4, 5]])
    assert wrong(source, values, "--loss", "loss") == ("v[0, 1]", 0, pytest.approx(-14, rel=1e-4))


def test_a_gradient_that_is_nan_is_wrong():
    element, gradient, _ = wrong(CUSTOM, "at=1", "factor=nan")
    assert element == "a[1]" and np.isnan(gradient)


def test_an_overwrite_that_only_a_run_can_show_is_found():
    source = """
@qd.kernel
def square():
    for i in x:
        y[i] = x[i] * x[i]

@qd.kernel
def reset(i: qd.i32):
    x[i] = 3

def f(i: int) -> None:
    square()
    if i < 4:
        reset(i)

__all__ = ["f", "x", "y"]
"""
    gradcheck(source, "i=4")
    element, gradient, difference = wrong(source, "i=2", given("x", [1, 1, 0.5, 1]))
    assert element == "x[2]" and gradient / difference == pytest.approx(3 / 0.5, rel=1e-3)


def test_a_gradient_that_the_compiler_refuses_gives_its_reason():
    error = gradcheck(elementwise("b[i] * b[i] * a[i]"), "--unchecked", error="no-gradient").error
    assert error["labels"][0]["start"]["line"] == 12


def test_an_overwrite_within_a_kernel_gives_its_line():
    error = gradcheck(elementwise("a[i] * b[(i + k) % 5]", "k: qd.i32"), "k=1", error="failed").error
    assert "overwritten" in error["message"] and "sim.qd.py:12" in error["message"]


def test_a_custom_gradient_must_add_to_its_inputs_and_should_clear_its_outputs():
    message = gradcheck(CUSTOM.replace("a.grad[i] +=", "a.grad[i] ="), error="wrong-gradient").error["message"]
    assert "loses what that of `a[0]` held" in message
    assert "`b[0]`" in gradcheck(CUSTOM.replace("b.grad[i] = 0", "pass")).warnings["uncleared-gradient"]
    assert not gradcheck(CUSTOM).warnings


def test_a_large_array_is_sampled_and_one_wrong_element_is_still_named():
    flags = ["--shape", "a=3000", "--samples", "4"]
    printed = gradcheck(CUSTOM, *flags, arch="cpu").stdout
    assert "4 of 3000 and a direction" in printed and "where it was sampled" in printed
    assert wrong(CUSTOM, "at=1777", "factor=0", *flags, arch="cpu")[:2] == ("a[1777]", 0)


def test_private_and_random_state_start_afresh_and_prints_are_dropped():
    source = """
calls = qd.field(qd.i32, shape=())

@qd.kernel
def tick(noise: qd.template()):
    calls[None] += 1
    print("tick")
    for i in noise:
        noise[i] = qd.random() + calls[None]

@qd.kernel
def scale(noise: qd.template()):
    for i in x:
        y[i] = x[i] * noise[i]

noise = qd.field(REAL, shape=4)

def f() -> None:
    tick(noise)
    scale(noise)

__all__ = ["f", "x", "y"]
"""
    for arch in ("cpu", "interp"):
        done = gradcheck(source, arch=arch)
        assert done.results == {"x": "ok", "y": "not an input"} and "tick" not in done.stdout


def test_the_seed_alone_decides_the_result():
    first, again, other = (gradcheck(SMOOTH, "k=2", "--seed", seed).stdout for seed in "112")
    assert first == again != other


def test_loss_and_wrt_narrow_the_check():
    source = """
@qd.kernel
def f():
    for i in x:
        loss[None] += x[i] * x[i]
    for i in x:
        qd.stop_grad(x)
        y[i] += x[i]
"""
    wrong(source)
    assert gradcheck(source, "--loss", "loss").results == {"x": "ok", "y": "no effect", "loss": "ok"}
    assert gradcheck(source, "--wrt", "y").results == {"y": "ok"}
    gradcheck(source, "--loss", "loss", "--wrt", "y", error="inconclusive")
    gradcheck(source, "--loss", "x", error="no-output")


def test_an_entry_with_its_own_tape():
    source = SMOOTH.replace("def f", "def step") + "\ndef f() -> None:\n    with qd.ad.Tape(loss):\n        step(2)\n"
    source += '__all__ = ["f", "x", "y", "loss"]\n'
    assert "--taped" in gradcheck(source, error="unsupported").error["help"]
    assert gradcheck(source, "--taped", "--loss", "loss").results["x"] == "ok"
    wrong(source.replace("in x:", "in x:\n        qd.stop_grad(x)"), "--taped", "--loss", "loss")


def test_one_file_given_twice_is_one_input():
    given("a", [1, 2, 3])
    assert gradcheck(elementwise("a[i] * c[i]", "c: Line"), "a=a.npy", "c=a.npy").results.keys() == {"a", "b"}


def test_extents_size_the_fields():
    source = """
from qdc.compose import extent

z = qd.field(REAL, shape=extent("n", default=2), needs_grad=True)

@qd.kernel
def f():
    for i in z:
        loss[None] += z[i] ** 3
"""
    assert "all 7" in gradcheck(source, "--extent", "n=7").stdout


@pytest.mark.parametrize(
    "expression, values",
    [
        pytest.param("qd.sin(1000 * a[i])", [0.1, 0.37, -0.6], id="fast"),
        pytest.param("qd.log(a[i])", [1e-12, 3e-12], id="tiny"),
        pytest.param("a[i] + 1", [1e-9, -2e-9], id="tiny beside a constant"),
        pytest.param("qd.sin(a[i])", [300.5, 301.0], id="far from zero"),
        pytest.param("qd.exp(a[i])", [0, 0], id="zeros"),
        pytest.param("qd.max(a[i], 0)", [-0.002, 0.002, 0.5], id="near a kink"),
        pytest.param("a[i] + qd.floor(a[i])", [0.998, 1.002], id="near a jump"),
    ],
)
def test_a_step_is_found_for_a_function_that_is(expression, values):
    assert not gradcheck(elementwise(expression), given("a", values)).warnings


@pytest.mark.parametrize(
    "expression, values",
    [
        pytest.param("qd.abs(a[i])", [0, 0], id="a kink"),
        pytest.param("qd.max(a[i], 0)", [0, 0], id="a kink with a flat side"),
        pytest.param("a[i] + qd.floor(a[i])", [1, 2], id="a jump"),
        pytest.param("qd.sqrt(a[i])", [0, 0], id="the end of the domain"),
        pytest.param("a[i] + 1e8", [0.3, 0.6], id="rounding of the output"),
        pytest.param("(a[i] * a[i] + 1e5) - 1e5", [0.3, 0.6], id="rounding inside"),
        pytest.param("(a[i] + 3e6) - 3e6", [0.25, 0.5], id="rounding that only long steps get past"),
        pytest.param("a[i] + qd.floor(a[i] * 1024) / 1024", [0.25, 0.5], id="one of many jumps"),
        pytest.param("qd.sin(1e9 * a[i])", [0.3, 0.6], id="finer than a float"),
    ],
)
def test_it_cannot_tell_at(expression, values):
    gradcheck(elementwise(expression), given("a", values), "--fp", "strict", error="inconclusive")


def test_one_kink_among_smooth_elements_is_a_warning():
    done = gradcheck(elementwise("qd.abs(a[i])"), given("a", [1, -1, 0, 2]))
    assert "1 of 4 elements of `a` are inconclusive: at `a[2]`" in done.warnings["inconclusive"]


def test_the_jumps_that_a_direction_crosses_are_not_taken_for_a_fault():
    source = elementwise("a[i] + qd.floor(a[i] * 1e3) / 1e3")
    gradcheck(source, "--shape", "a=300", arch="cpu", error="inconclusive")


def test_a_direction_decides_where_a_sum_rounds_each_element_away():
    source = CUSTOM.replace("b[i] = a[i] * a[i]", "b[0] += a[i] * a[i] + 1").replace("b.grad[i] = 0", "pass")
    source, flags = source.replace("b.grad[i]", "b.grad[0]"), ["--shape", "a=4000", "--samples", "2", "--wrt", "a"]
    assert "a (direction)  ok" in gradcheck(source, *flags, arch="cpu").stdout
    assert wrong(source.replace("2 * a[i]", "2.04 * a[i]"), *flags, arch="cpu")[0] == "a (direction)"


def test_random_values_are_of_both_signs_unless_the_entry_cannot_take_that():
    wrong(CUSTOM.replace("2 * a[i]", "2 * qd.abs(a[i])"), "--shape", "a=8")
    gradcheck(elementwise("qd.log(a[i])"), "--shape", "a=8")
    error = gradcheck(elementwise("qd.log(a[i] - 2)"), error="not-finite").error
    assert "`b[0]` to NaN" in error["message"] and "--range" in error["help"]
    gradcheck(elementwise("qd.log(a[i] - 2)"), "--range", "3,4")


def test_a_random_index_out_of_bounds_is_an_error_and_no_crash():
    error = gradcheck(elementwise("a[int(a[i] * 1e9)]"), arch="cpu", error="failed").error
    assert "sim.qd.py:12" in error["message"] and "`a`, `b`" in error["help"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "`k` needs a value"),
        (["k=1", "a.grad=0"], "`a.grad` cannot be given"),
        (["k=1", "--wrt", "k"], "there are: a, b"),
        (["k=1", "--loss", "x"], "there are: a, b"),
        (["k=1", "--shape", "a=2,2"], "`a` has rank 1"),
        (["k=1", "--shape", "x=2"], "`x` takes no `--shape`"),
    ],
)
def test_a_bad_argument(arguments, message):
    done = gradcheck(elementwise("k * a[i]", "k: REAL"), *arguments, error="bad-argument")
    assert message in done.error["message"]


def test_an_entry_with_nothing_to_check_does_not_pass():
    gradcheck(elementwise("a[i]"), "--shape", "a=0", error="no-output")
    gradcheck(elementwise("1"), error="inconclusive")
    gradcheck("\n@qd.kernel\ndef f() -> REAL:\n    return x[0] * x[1]\n", error="no-output")


@pytest.mark.parametrize(
    "flags", ["--samples 0", "--rtol nan", "--atol=-1", "--range 2,1", "--range 0,inf", "--shape a=-1", "--taped"]
)
def test_a_wrong_command_line(flags):
    assert subprocess.run([QDC, "gradcheck", "sim.qd.py", "f", *flags.split()], capture_output=True).returncode == 2
