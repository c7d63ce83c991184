"""Compares both modes with finite differences, for a module that is laid out as derivative_kernels.qd.py is."""

import compiler
import numpy as np
import qdc

STEP = 1e-6


def load_native(source, folder, *flags):
    """One vector level builds in a third of the time."""
    compiler.run("build", source, "-o", folder / "native.qdb", "--target", "cpu:native", *flags)
    return qdc.load(folder / "native.qdb", "cpu")


def inputs(module, seed=0):
    """They are exact in `f32`, so that both widths take the same branches."""
    return np.random.default_rng(seed).uniform(-1, 1, module.x.shape).astype(np.float32).astype(float)


def reset(module, x):
    for field in (module.x, module.y, module.work, *([module.bodies] if hasattr(module, "bodies") else [])):
        members = vars(field).values() if isinstance(field, qdc.StructField) else [field]
        for member in (it for it in members if it.has_grad()):
            for array in (member, member.grad, member.dual):
                array.fill(0)
    module.x.from_numpy(x.astype(module.x.dtype))


def evaluate(module, name, x):
    reset(module, x)
    getattr(module, name)()
    return module.y.to_numpy()


def jacobian(module, name, x):
    """With the axes of `x` first. `module` computes in `f64`."""
    steps = STEP * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [(evaluate(module, name, x + step) - evaluate(module, name, x - step)) / (2 * STEP) for step in steps]
    return np.reshape(slopes, x.shape + module.y.shape)


def assert_close(found, expected, tolerance):
    assert np.any(expected != 0)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max() / 10)


def assert_reverse_mode(module, name, x, slopes, tolerance):
    weights = np.random.default_rng(1).uniform(0.5, 1.5, module.y.shape)
    y = evaluate(module, name, x)
    module.y.grad.from_numpy(weights.astype(module.y.dtype))
    getattr(module, name).grad()
    assert_close(module.x.grad.to_numpy(), np.tensordot(slopes, weights, 2), tolerance)
    np.testing.assert_array_equal(module.y.to_numpy(), y)


def assert_forward_mode(module, name, position, x, slopes, tolerance):
    direction = np.random.default_rng(2).uniform(0.5, 1.5, x.shape)
    y = evaluate(module, name, x)
    reset(module, x)
    module.x.dual.from_numpy(direction.astype(module.x.dtype))
    module.tangent(position)
    assert_close(module.y.dual.to_numpy(), np.tensordot(direction, slopes, 2), tolerance)
    assert_close(module.y.to_numpy(), y, tolerance)
