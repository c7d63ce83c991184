"""Tapes in routines, and the gradients of tape_kernels.qd.py. Exact slopes come from a complex step."""

from pathlib import Path

import compiler
import interpreted
import numpy as np
import pytest
import qdc

SOURCE = Path(__file__).with_name("tape_kernels.qd.py")
X = np.float32([0.3, -0.8, 1.1, 0.6, -0.2])


@pytest.fixture
def m(device):
    module = device.load(SOURCE)
    module.x.from_numpy(X)
    return module


def slopes(function):
    return np.array([function(X.astype(float) + 1e-30j * axis).imag * 1e30 for axis in np.eye(len(X))])


def assert_gradient(m, expected, tolerance=2e-5):
    np.testing.assert_allclose(m.x.grad.to_numpy(), expected, rtol=tolerance, atol=tolerance)


def rollout(x, steps):
    total = 0
    for t in range(steps):
        x = np.sin((1 + t / 8) * x) if t % 2 else x * np.roll(x, -1) + (1 + t / 8)
        total += (x**2).sum() * (t % 3 == 2)
    return total + (x**2).sum()


def bent(x, steps):
    for _ in range(steps):
        x = np.sin(x) + 0.5 * x
    return x


def orbit_slopes(steps):
    position, speed = X.astype(float) + 1e-30j, np.zeros(len(X), complex)
    for step in range(steps + len(X)):
        rate = 1e-4 * (step < steps + np.arange(len(X)))
        speed -= rate * np.sin(position)
        position += rate * speed
    return position.imag * 1e30


@pytest.mark.parametrize("steps", [0, 1, 338, 339, 5000])
def test_a_loop_around_the_number_of_its_checkpoints(m, steps):
    m.orbit(steps)
    m.y.grad.fill(1)
    m.orbit.grad(steps)
    assert_gradient(m, orbit_slopes(steps))


def test_a_hundred_thousand_steps(m):
    m.orbit(100_000)
    m.y.grad.fill(1)
    m.orbit.grad(100_000)
    # The forward pass itself has drifted this far in `f32`.
    assert_gradient(m, orbit_slopes(100_000), 2e-3)


@pytest.mark.parametrize("steps", [0, 1, 7])
def test_a_tape_follows_the_routines_control_flow(m, steps):
    m.x.grad.fill(9)
    assert m.differentiate(steps) == pytest.approx(rollout(X, steps), 1e-5)
    assert_gradient(m, slopes(lambda x: rollout(x, steps)))


def test_a_tape_on_the_interpreter(build):
    m = interpreted.Module(SOURCE, build(SOURCE))
    m.x.from_numpy(X)
    m.differentiate(5)
    assert_gradient(m, slopes(lambda x: rollout(x, 5)))


def test_a_routine_has_a_gradient(m):
    m.rollout(7)
    loss = m.loss[None]
    m.loss.grad[None] = 2
    m.rollout.grad(7)
    assert_gradient(m, 2 * slopes(lambda x: rollout(x, 7)))
    assert m.loss[None] == loss


def test_a_gradient_that_is_asked_for_must_be_possible():
    with pytest.raises(
        RuntimeError, match="`rollout_to_target` has no gradient: it makes launches that depend on what"
    ):
        compiler.run("check", SOURCE, "--grad", "rollout_to_target")


def test_tapes_in_a_loop(m):
    for _ in range(3):
        m.differentiate(4)
        m.x.from_numpy(m.x.to_numpy() - 0.05 * m.x.grad.to_numpy())
    expected = m.x.to_numpy()
    m.x.from_numpy(X)
    m.optimise(3)
    np.testing.assert_allclose(m.x.to_numpy(), expected, 1e-5)


@pytest.mark.parametrize("steps", [0, 6])
def test_temporaries_last_until_their_tape_ends(m, steps):
    m.through_temporaries(steps)
    assert_gradient(m, slopes(lambda x: bent(x, steps)[1:].sum()))


def test_validation_finds_a_buffer_that_is_used_again(m):
    m.through_two_buffers(1)
    assert_gradient(m, slopes(lambda x: bent(x, 1).sum()))
    with pytest.raises(qdc.KernelError, match=r"(?s)gradient of `bend` needs was overwritten.*tape_kernels.qd.py:\d+"):
        m.through_two_buffers(2)


def test_validation_finds_an_overwrite_that_depends_on_data(m):
    m.target.fill(4)
    m.overwrite_within_a_kernel()
    m.target[2] = 0
    with pytest.raises(qdc.KernelError, match="gradient of `square_into_target` needs was overwritten as it ran"):
        m.overwrite_within_a_kernel()


def test_a_debug_build_checks_without_being_asked(build):
    m = qdc.load(build(SOURCE, "--debug"), "cpu")
    m.x.from_numpy(X)
    m.through_temporaries(3)
    assert_gradient(m, slopes(lambda x: bent(x, 3)[1:].sum()))
    m.target.fill(4)
    m.square_into_target()
    m.square_into_target.grad()
    m.target[2] = 0
    m.square_into_target()
    with pytest.raises(qdc.KernelError, match="overwritten as it ran"):
        m.square_into_target.grad()


@pytest.mark.parametrize(
    ("name", "expected"), [("stopped", np.where(np.arange(5) % 2, 2 * X * X, 2 * X)), ("through_placed_fields", 18 * X)]
)
def test_kernel(m, name, expected):
    getattr(m, name)()
    m.y.grad.fill(1)
    getattr(m, name).grad()
    assert_gradient(m, expected)


def test_a_method_has_a_gradient(m):
    m.method_gradient()
    assert_gradient(m, 4)


def test_a_replaced_gradient_gets_the_arguments_of_each_call(m):
    m.replaced_in_a_loop(3)
    assert_gradient(m, 2 * np.floor(4 * X) * (1 + 2 + 3))


def test_a_dataclass_carries_gradients(m):
    m.through_a_dataclass()
    assert_gradient(m, 3 * X * X)


def test_decompositions_at_repeated_values(m):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    a = np.array([np.eye(3), 2 * np.eye(3), np.diag([2, 2, 1]), turn @ np.diag([3, 1, 1]) @ turn.T, np.zeros((3, 3))])
    m.matrices.from_numpy(a.astype(np.float32))
    m.energies()
    m.y.grad.fill(1)
    m.energies.grad()
    found, weights = m.matrices.grad.to_numpy(), np.arange(1, 10).reshape(3, 3)
    expected = 2 * weights + (weights + weights.T) / 2 + 2 * (a - np.eye(3)) + 4 * a
    np.testing.assert_allclose(found[:4], expected[:4], rtol=1e-5)
    assert np.isfinite(found[4]).all()
