"""Routines compute as CPython does, or fail where it would raise or need more than 64 bits."""

import inspect
import itertools
import math
import runpy
from pathlib import Path

import interpreted
import pytest
import qdc

ROUTINES = Path(__file__).with_name("python_routines.qd.py")
PYTHON = runpy.run_path(str(ROUTINES))
SAMPLES = {
    int: [0, 1, -1, 2, 7, -9, 27, 64],
    float: [0.0, 0.1, -0.5, 1.5, 2.5, -7.25, 1e18, 1e19, 1e300, math.inf, math.nan],
    bool: [False, True],
}
WIDE = [2**31, 3_037_000_499, 3_037_000_500, 2**62, 2**63 - 1, -(2**63)]


def cases(name):
    samples = SAMPLES | ({int: SAMPLES[int] + WIDE} if name in ("arithmetic", "choose") else {})
    return itertools.product(*(samples[it.annotation] for it in inspect.signature(PYTHON[name]).parameters.values()))


def expected(name, arguments):
    """Text, so that types, NaNs and the signs of zeros count. `None` stands for a failure."""
    try:
        result = PYTHON[name](*arguments)
    except (ArithmeticError, AssertionError, UnboundLocalError, ValueError):
        return None
    results = result if isinstance(result, tuple) else (result,)
    return None if any(isinstance(it, int) and not -(2**63) <= it < 2**63 for it in results) else repr(result)


def outcome(routine, arguments):
    try:
        return repr(routine(*arguments))
    except qdc.KernelError:
        return None
    except RuntimeError as error:
        assert "error[failed]" in str(error)


@pytest.mark.parametrize("name", PYTHON["__all__"])
def test_a_plan_agrees_with_python(build, name):
    routine = getattr(qdc.load(build(ROUTINES), "cpu"), name)
    assert {it: outcome(routine, it) for it in cases(name)} == {it: expected(name, it) for it in cases(name)}


@pytest.mark.parametrize("name", PYTHON["__all__"])
def test_the_interpreter_agrees_with_python(build, name):
    routine, some = getattr(interpreted.Module(ROUTINES, build(ROUTINES)), name), list(cases(name))
    some = some[:: 1 + len(some) // 5]
    assert {it: outcome(routine, it) for it in some} == {it: expected(name, it) for it in some}


def test_a_failure_says_what_python_would(device):
    module = device.load(ROUTINES)
    for call, message in [
        (lambda: module.raises(-3), r"(?s)OverflowError: -3 is too small.*python_routines.qd.py:\d+ in raises"),
        (lambda: module.raises(0), "assertion failed: zero"),
        (lambda: module.arithmetic(1, 0), "ZeroDivisionError"),
        (lambda: module.unbound(0), "UnboundLocalError: `found`"),
    ]:
        with pytest.raises(qdc.KernelError, match=message):
            call()


def test_defaults_are_filled_in(device):
    module = device.load(ROUTINES)
    assert (module.defaults(3), module.defaults(3, c=False), module.defaults(b=2, a=3)) == (3 * 0.1, 0, 6)
