"""`print`, and the checks of `--debug`: on every device, and on the reference interpreter."""

import re
from pathlib import Path

import compiler
import numpy as np
import pytest
import qdc

KERNELS = Path(__file__).with_name("debug_kernels.qd.py")
SHOWN = """\
n is 26 and x 0.500000
[26, 2] | [[0.500000, 1.000000], [2.000000, 3.000000]]!
0.50    26 1a +5.0e-01 100% 26 of 3 26 at 0.5
{'origin': [0.500000, 0.000000], 'depth': 26} 28587302322176 4294967270 -26 1
naïve {braces} %d
"""


@pytest.fixture
def release(device):
    return device.load(KERNELS)


@pytest.fixture
def debug(device):
    return device.load(KERNELS, "--debug")


def ints(*values):
    return np.array(values, np.int32)


def fails(message):
    return pytest.raises(qdc.KernelError, match=re.escape(message))


def line_in(function):
    lines = KERNELS.read_text(encoding="utf-8").splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith(f"# {function}"))
    return f"{KERNELS.name}:{line} in {function}"


def test_print_writes_numbers_as_quadrants_does(release, capsys):
    release.show(26, 0.5)
    assert capsys.readouterr().out == SHOWN


def test_a_parallel_loop_prints_whole_lines_between_its_neighbours(release, capsys):
    release.count(3000)
    first, *middle, last = capsys.readouterr().out.splitlines()
    assert (first, sorted(middle), last) == ("start", sorted(f"at {i}" for i in range(0, 3000, 3)), "end")


def test_lines_that_overflow_the_log_are_counted(release, capsys):
    release.flood(64_000)
    *lines, last = capsys.readouterr().out.splitlines()
    assert len(set(lines)) + int(re.search(r"\d+", last)[0]) == 64_000
    assert "did not fit" in last
    release.count(0)
    assert capsys.readouterr().out == "start\nend\n"


def test_a_routine_prints_as_python_does_and_stops_at_a_failure(debug, capsys):
    debug.steps(ints(1, 2))
    assert capsys.readouterr().out == "before 1 0.25 True (2, 'x')\nstart\nat 0\nend\nafter 0.333\n"
    with fails("a[1] is 0"):
        debug.steps(ints(1, 0))
    assert capsys.readouterr().out.endswith("end\n")


def test_a_failure_has_the_index_the_shape_and_the_calls(debug):
    a, out = np.arange(1000, dtype=np.int32), np.zeros(1000, np.int32)
    with fails("index [1000] is out of bounds") as failure:
        debug.shift(a, out)
    assert "shape is [1000]" in str(failure.value)
    assert re.findall(r"\S+:\d+ in \w+", str(failure.value)) == [line_in(it) for it in ("fetch", "fetch_next", "shift")]
    debug.shift(a, out[:999])
    np.testing.assert_array_equal(out[:999], a[1:])


@pytest.mark.parametrize(("i", "j"), [(0, 3), (2, 0), (-1, 0), (1, -1), (1 << 32, 0)])
def test_each_axis_is_checked_at_full_width_and_nothing_is_written(debug, i, j):
    memory = np.zeros((4, 3), np.int32)
    with fails(f"index [{i}, {j}] is out of bounds"):
        debug.store(memory[1:3], i, j)
    assert not memory.any()


def test_every_kind_of_index_is_checked(debug):
    a = np.ones(8, np.int32)
    for call, index, shape in [
        (lambda: debug.add(a, 8), [8], "[8]"),
        (lambda: debug.at_offset(2), [2], "[4] from [-2]"),
        (lambda: debug.at_offset(-3), [-3], "[4] from [-2]"),
        (lambda: debug.in_vector(3), [3], "[3]"),
        (lambda: debug.in_matrix(0, 3), [0, 3], "[2, 3]"),
        (lambda: debug.in_view(a, 3), [3], "[3]"),
        (lambda: debug.spread(a.copy(), 10**9), [10**9], "[8]"),
        (lambda: debug.search(a), [8], "[8]"),
    ]:
        with fails(f"index {index} is out of bounds") as failure:
            call()
        assert f"shape is {shape}" in str(failure.value)
    debug.in_view(a, 2)
    assert (debug.at_offset(-2), debug.in_vector(2), debug.in_matrix(1, 2)) == (0, 7, 6)
    assert a.tolist() == [1, 1, 1, 1, 0, 1, 1, 1]


def test_assertions_hold_only_in_a_debug_build(debug, release):
    with fails("assertion failed: a[1] is -4"):
        debug.positive(ints(1, -4, 2))
    with fails("a[i] < 100"):
        debug.positive(ints(100))
    release.positive(ints(1, -4, 2))


def test_a_failure_stops_the_loops_after_it(debug):
    a = ints(1, 2)
    with fails("i >= 0"):
        debug.spread(a, -1)
    assert a.tolist() == [1, 2]


def test_a_stack_that_overflows_leads_to_no_crash_or_hang_in_any_build(release):
    with fails("`depth` has called itself"):
        release.after_overflow(ints(0), 5000)
    release.after_overflow(ints(0), 5)


def test_an_integer_is_not_divided_by_zero(debug):
    for divisors in [(0, 1), (1, 0)]:
        with fails("the integer 7 is divided by zero"):
            debug.divide(7, *divisors)
    assert debug.divide(7, 2, 4) == 6


@pytest.mark.parametrize("arch", ["cpu", "interp"])
def test_the_command_line_prints_and_fails_alike(arch):
    assert compiler.run("run", KERNELS, "show", "n=26", "x=0.5", "--arch", arch) == SHOWN
    with pytest.raises(RuntimeError, match=r"(?s)status 1.*index \[3\] is out of bounds.*in in_vector"):
        compiler.run("run", KERNELS, "in_vector", "i=3", "--arch", arch, "--debug")


def test_every_target_has_a_debug_build(extract):
    index = extract(KERNELS, "--debug")
    assert not index["omissions"]
    assert {payload["path"].suffix for payload in index["payloads"]} >= {".o", ".ptx", ".hsaco", ".spv", ".metal"}
