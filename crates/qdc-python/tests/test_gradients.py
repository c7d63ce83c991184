"""Adjoints, gradients and tapes. The numbers are small integers, so every result is exact."""

import gc
import threading
from types import SimpleNamespace

import compiler
import numpy as np
import pytest
import qdc

START, THRUST = [1, 2, 3], [2, 3, 0, 0, 0, 0, 0, 0]
# Of the loss after two steps, which is 14 * (2 * 3) ** 2.
BY_START, BY_THRUST = [72, 144, 216], [504, 336, 0, 0, 0, 0, 0, 0]
W, X = [[1.0, 2.0], [0.0, -1.0]], [3.0, 1.0]
# Of the sum of (W @ X + 1) ** 2.
BY_W, BY_X = [[36, 12], [0, 0]], [12, 24]


def numbers(array):
    return array.to_numpy().tolist()


def prepared(m):
    m.start.from_numpy(START)
    m.thrust.from_numpy(THRUST)
    return m


def step_by_step(m):
    m.begin()
    for t in range(2):
        m.step(t=t)
    m.score(2)


@pytest.fixture
def debug(gradient_bundle, arch):
    return prepared(qdc.load(gradient_bundle("--debug"), arch))


def test_what_has_a_gradient_says_so(g):
    assert (g.start.has_grad(), g.start.has_dual(), g.start.dual, g.start.grad.grad) == (True, False, None, None)
    assert (g.count.has_grad(), g.count.grad, g.wave.has_dual(), g.wave.grad) == (False, None, True, None)
    g.wave.dual[-1] = 5
    assert (numbers(g.wave.dual), numbers(g.wave), g.pair.grad.element_shape) == ([5, 0], [0, 0], (2,))


def test_a_field_of_structs_has_the_gradients_of_its_members(g):
    g.beads.from_numpy({"mass": [1, 1], "tag": [2, 3]})
    by = [1, 10]
    with qdc.Tape(loss=g.loss):
        g.weigh(by)
        by[1] = 0
    assert (g.beads.has_grad(), g.beads.has_dual(), g.beads.dual) == (True, False, None)
    assert g.beads.grad.mass is g.beads.mass.grad and vars(g.beads.grad[1]) == {"mass": 31}
    assert list(g.beads.to_numpy()) == ["mass", "tag"]


def test_a_member_called_grad_is_a_member(g):
    g.odd.grad.grad.fill(2)
    g.odd.grad.fill(1)
    g.clear_gradients()
    assert (numbers(g.odd.grad), numbers(g.odd.grad.grad)) == ([1, 1], [0, 0])


@pytest.mark.parametrize("simulate", [step_by_step, lambda m: m.rollout()], ids=["kernels", "routine"])
@pytest.mark.parametrize("flags", [(), ("--debug",)], ids=str)
def test_a_tape_clears_seeds_and_unwinds(gradient_bundle, arch, simulate, flags):
    m = prepared(qdc.load(gradient_bundle(*flags), arch))
    for _ in range(2):
        with qdc.Tape(loss=m.loss, validation=bool(flags)):
            simulate(m)
        assert (m.loss[None], numbers(m.start.grad), numbers(m.thrust.grad)) == (504, BY_START, BY_THRUST)


def test_a_tape_with_no_calls_still_clears_unless_told_not_to(g):
    g.start.grad.fill(1)
    with qdc.Tape(g.loss, clear_gradients=False):
        pass
    assert numbers(g.start.grad) == [1, 1, 1]
    with qdc.Tape(g.loss):
        pass
    assert numbers(g.start.grad) == [0, 0, 0]


def test_a_tape_gives_results_and_only_runs_what_needs_no_gradient(debug):
    with qdc.Tape(debug.loss):
        assert (debug.tally(), debug.rollout(2), debug.tally()) == (1, 4, 2)
    assert (debug.count[None], numbers(debug.start.grad)) == (2, BY_START)


def test_an_adjoint_takes_the_gradients_of_its_arrays(g):
    w, x, y = g.array(W, needs_grad=True), g.array(X, needs_grad=True), g.zeros(2, np.float64, needs_grad=True)
    g.layer(w, x, y, 1)
    y.grad.fill(1)
    g.layer.grad(w, x, y, bias=1)
    assert (numbers(w.grad), numbers(x.grad), numbers(y.grad)) == (BY_W, BY_X, [0, 0])


def test_a_tape_keeps_its_arrays_and_takes_one_with_no_gradient_as_a_constant(g):
    x, loss = g.array(X, needs_grad=True), g.zeros((), np.float64, needs_grad=True)
    with qdc.Tape(loss):
        for _ in range(2):
            y = g.zeros(2, np.float64, needs_grad=True)
            g.layer(np.array(W), x, y, 1)
            g.total(y, loss)
            del y
            gc.collect()
    assert (loss[None], numbers(x.grad)) == (72, [2 * it for it in BY_X])


class WithGrad(np.ndarray):
    grad = None


def with_grad(values, gradient):
    array = np.array(values, np.float64).view(WithGrad)
    array.grad = np.array(gradient, np.float64)
    return array


def test_a_tape_with_no_loss_takes_members_and_host_arrays(g):
    spring = SimpleNamespace(length=with_grad([1, 2], [0, 0]), energy=with_grad([0, 0], [1, 10]))
    with qdc.Tape() as tape:
        for stiffness in 1, 2:
            g.pull({"spring": spring, "stiffness": stiffness})
    assert not spring.length.grad.any()
    tape.grad()
    assert (spring.energy.tolist(), spring.length.grad.tolist()) == ([3, 12], [6, 120])
    with pytest.raises(qdc.GradientError, match="only once"):
        tape.grad()


def test_a_tape_spans_modules_and_clears_each(gradient_bundle):
    first, second = (qdc.load(gradient_bundle()) for _ in range(2))
    x, y = (first.array([1.0, 2.0, 3.0], needs_grad=True) for _ in range(2))
    second.start.grad.fill(9)
    with qdc.Tape(first.loss):
        second.filtered(x, y)
        first.total(y, first.loss)
    assert (numbers(x.grad), numbers(second.start.grad)) == ([4, 32, 108], [0, 0, 0])


def test_a_tape_records_only_its_own_thread(gradient_bundle):
    m, other = (prepared(qdc.load(gradient_bundle())) for _ in range(2))

    def elsewhere():
        other.square_in_place()
        other.start.from_numpy(START)
        with qdc.Tape(other.loss):
            other.rollout(0)

    with qdc.Tape(m.loss):
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        m.rollout()
    assert (numbers(m.start.grad), numbers(other.start.grad)) == (BY_START, [2, 4, 6])


def test_a_refused_gradient_gives_its_reason_before_anything_runs(g):
    reason = r"`square_in_place` has no gradient: it overwrites .*every_gradient.qd.py:\d+"
    with pytest.raises(qdc.GradientError, match=reason):
        prepared(g).square_in_place.grad()
    with pytest.raises(qdc.GradientError, match=reason), qdc.Tape(g.loss):
        g.rollout()
        g.square_in_place()
    assert (numbers(g.start), numbers(g.start.grad)) == (START, [0, 0, 0])


def taped(m, block, **options):
    with qdc.Tape(m.loss, **options):
        block()


def enter_twice(m):
    with qdc.Tape(m.loss) as tape:
        pass
    tape.__enter__()


LINE = np.zeros(2)
MISTAKES = [
    (lambda m: m.tally.grad(), qdc.GradientError, "`tally` has no gradient: it uses no array"),
    (lambda m: m.differentiate.grad(1), qdc.GradientError, "`differentiate` has no gradient: .*`Tape`"),
    (lambda m: taped(m, m.begin.grad), qdc.GradientError, "`begin.grad` has no gradient: it is an adjoint"),
    (lambda m: taped(m, m.begin, validation=True), qdc.GradientError, "`begin`, build it with `--debug`"),
    (lambda m: taped(m, lambda: taped(m, m.begin)), qdc.GradientError, "another tape cannot be used"),
    (enter_twice, qdc.GradientError, "entered only once"),
    (lambda m: qdc.Tape().grad(), qdc.GradientError, "after its block"),
    (lambda m: qdc.Tape(m.count), qdc.GradientError, "needs a `grad`"),
    (lambda m: qdc.Tape(m.pair), qdc.GradientError, r"one number, but has shape \(2,\)"),
    (lambda m: qdc.Tape(m.beads), qdc.GradientError, r"one number, but has shape \(2,\)"),
    (lambda m: m.zeros(1, np.int32, needs_grad=True), TypeError, "int32 cannot have a `grad`"),
    (lambda m: m.filtered.grad(LINE, LINE), TypeError, "`y` of `filtered.grad` has no `grad`"),
    (lambda m: taped(m, lambda: m.filtered(LINE, LINE)), TypeError, "`y` of `filtered` has no `grad`"),
    (lambda m: m.total.grad([1], m.loss), TypeError, "`x` of `total.grad` must be an array, but has type list"),
    (lambda m: m.total.grad(with_grad([1, 2], [0]), m.loss), TypeError, r"`x.grad` .* \[1\], but `x` has shape \[2\]"),
    (lambda m: taped(m, lambda: m.total(with_grad([1], []), m.loss)), TypeError, r"`x.grad` of `total` has shape"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named_and_leaves_no_tape_open(gradient_bundle, mistake, error, message):
    m = qdc.load(gradient_bundle())
    with pytest.raises(error, match=message):
        mistake(m)
    assert m.loss[None] == 0
    m.square_in_place()


@pytest.mark.parametrize("overwrite", [lambda m: m.thrust.fill(1), lambda m: m.rollout(1)], ids=["host", "kernel"])
def test_a_debug_build_finds_a_value_that_was_overwritten(debug, overwrite):
    with pytest.raises(qdc.KernelError, match="the gradient of `step` needs was overwritten"), qdc.Tape(debug.loss):
        debug.begin()
        debug.step(0)
        debug.start.fill(5)
        overwrite(debug)


def test_a_failure_that_is_caught_still_spoils_the_tape(debug):
    with pytest.raises(qdc.GradientError, match="incomplete, because `step` failed"), qdc.Tape(debug.loss):
        with pytest.raises(qdc.KernelError):
            debug.step(100)


def test_checked_twins_are_never_shown(gradient_bundle):
    m = qdc.load(gradient_bundle("--debug"))
    assert not hasattr(m.step, "checked") and not hasattr(m.step.grad, "checked") and ".grad" not in repr(m)
    text = compiler.run("inspect", gradient_bundle("--debug"))
    assert "entry step.grad(t: i32)" in text and ".checked(" not in text


def test_inspect_says_why_an_entry_has_no_gradient(gradient_bundle):
    entry = compiler.run("inspect", gradient_bundle()).partition("entry square_in_place()")[2].partition("entry")[0]
    assert "\n  `square_in_place` has no gradient: it overwrites a value that its gradient needs" in entry
