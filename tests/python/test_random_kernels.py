"""Random programs end as they do on the unoptimised interpreter. `make fuzz` runs many more."""

import copy

import fuzz
import interpreted
import numpy as np
import pytest
import random_kernels
import random_smooth_kernels
from choices import Choices, shrink
from differential import Comparer, Fault, Program

NATIVE_PROGRAMS = 12


def test_each_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("QDC_ALWAYS_VECTORIZE", "1")
    agreed, reports = fuzz.campaign("exact", range(150), tmp_path)
    assert not reports
    # A pass counts only where it has changed a program.
    busy = {step.split()[-1] for step in agreed}
    assert busy >= {"bind", "demote", "fuse", "grid", "jam", "licm", "reduce", "relax", "spread", "vectorize", "widen"}


def test_both_modes_and_finite_differences(tmp_path):
    agreed, reports = fuzz.campaign("smooth", range(1, 21), tmp_path, passes_every=7, cpu_every=20)
    assert not reports
    assert agreed["finite differences"] == 20


def is_wide(seed):
    return seed % 2 == 0


def outcome(module, program):
    arrays = copy.deepcopy(program.arguments)
    fields = {name: getattr(module, name) for name in arrays if hasattr(module, name)}
    for name, field in fields.items():
        field.from_numpy(arrays.pop(name))
    return {"result": module.main(**arrays), **arrays, **{name: field.to_numpy() for name, field in fields.items()}}


@pytest.fixture(scope="module", params=range(NATIVE_PROGRAMS))
def batch(request, build, tmp_path_factory):
    """A source file, and its program with what that should give."""
    program = random_kernels.write(Choices(request.param), wide=is_wide(request.param))
    source, _ = program.save(tmp_path_factory.mktemp("random"))
    reference = interpreted.Module(source, build(source, "--fp", "strict"), "--fp", "strict")
    return source, (program, outcome(reference, program))


def assert_agrees(module, source, expected):
    program, arrays = expected
    for name, array in outcome(module, program).items():
        np.testing.assert_array_equal(array, arrays[name], f"`{name}` in {source}")


def test_native(batch, device, request):
    if device.arch == "metal" and is_wide(request.node.callspec.params["batch"]):
        pytest.skip("Metal has no f64 and no 64-bit atomics")
    source, expected = batch
    assert_agrees(device.load(source, "--fp", "strict"), source, expected)


def loop_of(statement, tolerance=0.0):
    head = "import quadrants as qd\n@qd.kernel\ndef main(a: qd.types.NDArray[qd.f32, 1]):\n    for i in range(1, 99):\n"
    return Program(f"{head}        {statement}\n", {"a": np.linspace(0, 9, 99, dtype="f4")}, "strict", tolerance)


@pytest.mark.parametrize(
    ("statement", "checks", "blame"),
    [
        ("a[i] += a[i - 1]", {}, "backwards: .*differs"),
        ("a[i + 1] = 0", {}, "reference: .*out-of-bounds"),
        # The library's `sin` is not the interpreter's, to the bit.
        ("a[i] = qd.sin(a[i])", {"passes": ["avx2"]}, "Expanded expand: .*differs"),
        ("a[i] = qd.sin(a[i])", {"devices": fuzz.LEVELS}, f"{fuzz.LEVELS[0]}: .*differs"),
    ],
)
def test_a_difference_is_blamed_on_its_step(tmp_path, statement, checks, blame):
    with Comparer(tmp_path) as comparer:
        with pytest.raises(Fault, match=f"(?s)^{blame}"):
            comparer.compare(loop_of(statement), **checks)
        assert comparer.compare(loop_of("a[i] = qd.sin(a[i])", tolerance=1e-6), **checks) == []


@pytest.mark.parametrize(
    ("reverse", "forward", "step"), [(2.000001, 2, "reverse with forward"), (2.00001, 2.00001, "finite differences")]
)
def test_a_wrong_derivative_is_refused(reverse, forward, step):
    values = [1 + 2 * steps * random_smooth_kernels.STEP for steps in (-1, 0, 1)]
    assert "finite differences" in random_smooth_kernels.judge([2, 2, *values])
    with pytest.raises(Fault, match=step):
        random_smooth_kernels.judge([reverse, forward, *values])


def test_shrinking_keeps_the_failure_and_little_else(tmp_path):
    def fails(program):
        return "break" in program.source and "atomic_max" in program.source

    def length(program):
        return program.source.count("\n")

    programs = ((seed, random_kernels.write(Choices(seed))) for seed in range(1000))
    seed = next(seed for seed, program in programs if fails(program) and length(program) > 60)
    small = shrink(random_kernels.write, seed, fails)
    assert fails(small) and length(small) < 25
    with Comparer(tmp_path) as comparer:
        comparer.compare(small)


# Its adjoint has twelve arguments, branches on some, and only then needs a frame, which is of many pages.
LATE_LARGE_FRAME = """
@qd.kernel
def step():
    shared = x[0, 0] * x[0, 1]
    total_work = 0.0
    for i in range(N):
        a, b, c = x[i, 0], x[i, 1], x[i, 2]
        v = qd.Vector([a * b, c, 0.5])
        for k1 in range(0, (i + i) % 5):
            b *= 1 / (1.1 + a ** 2)
        a = shared
        work[i, 0] = a + 0.3 * v[0]
        work[i, 1] = b + 0.3 * v[1]
        work[i, 2] = c + 0.3 * v[2]
        total_work += a * 0.1
    shared = shared / (1.5 + total_work ** 2)
    total_y = 0.0
    for i in range(N):
        a, b, c = work[i, 0], work[i, 1], work[i, 2]
        v = qd.Vector([a * b, c, 0.5])
        y[i, 0] = a + 0.3 * v[0]
        y[i, 1] = b + 0.3 * v[1]
        y[i, 2] = c + 0.3 * v[2]
        total_y += a * 0.1
    shared = shared / (1.5 + total_y ** 2)
    y[0, 3] += shared
"""


def test_probing_a_large_frame_overwrites_no_argument(tmp_path):
    program = random_smooth_kernels.write(Choices(0))
    program = program._replace(source=random_smooth_kernels.PRELUDE + LATE_LARGE_FRAME, floats="fast")
    with Comparer(tmp_path) as comparer:
        assert "finite differences" in random_smooth_kernels.judge(comparer.compare(program, devices=fuzz.LEVELS))


# LLVM finds that the lanes of one `max` are alike only after it has expanded the others.
LATE_SCALAR_MAX = """
import quadrants as qd
@qd.kernel
def main(a: qd.types.NDArray[qd.f64, 2], n: qd.i32) -> qd.i32:
    total = 1
    for j, i in qd.ndrange(4, 4):
        x = qd.f64(1)
        v = qd.Vector([x, x])
        if n > 2:
            for _ in range(j, j + qd.i32(qd.min(qd.max(v[i % 2], -100), 100)) % 4):
                x += 1
        else:
            v = qd.Vector([a[i, 0], 1])
        total *= 1 + qd.i32(qd.min(qd.max(x, -100), 100)) + qd.i32(qd.min(qd.max(v.sum(), -100), 100))
    return total
"""


def test_max_never_becomes_a_call(tmp_path, monkeypatch):
    monkeypatch.setenv("QDC_ALWAYS_VECTORIZE", "1")
    with Comparer(tmp_path) as comparer:
        program = Program(LATE_SCALAR_MAX, {"a": np.arange(4.0).reshape(4, 1), "n": 3}, "fast", 0.0)
        assert comparer.compare(program, devices=fuzz.LEVELS) == [np.int64(5**16).astype("i4")]
