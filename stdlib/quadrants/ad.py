"""`qd.ad`: tapes, forward mode, and gradients that a program writes for itself."""

import itertools
import math

import _qdc

from ._arrays import Field, Tensor
from ._refusals import refuse


class Tape:
    """Records the launches in its block, and at the end runs their adjoints, last first."""

    def __init__(self, loss=None, clear_gradients: bool = True, validation: bool = False, grad_check=None) -> None:
        if grad_check:
            refuse("checking a gradient in a routine: `qdc gradcheck` does that", "grad_check")
        if not isinstance(loss, Tensor):
            raise TypeError("a tape needs a field or an ndarray as its `loss`")
        if not loss.has_grad():
            raise ValueError("the loss of this tape has no `grad`", "give it `needs_grad=True`")
        self.loss, self.clear_gradients, self.validation = loss, clear_gradients, validation

    def __enter__(self) -> "Tape":
        loss = self.loss
        if isinstance(loss, Field) and loss.shape:
            raise ValueError("a field that is the loss of a tape must have the shape `()`")
        is_single = all([extent == 1 for extent in loss.shape + loss.element_shape])
        _qdc.demand(is_single, "ValueError", "the loss of a tape must be one number")
        if self.clear_gradients:
            clear_all_gradients()
        loss.fill(0)
        _qdc.begin_tape(self.validation)
        return self

    def __exit__(self, *exception) -> None:
        _qdc.end_recording(lambda: self.loss.grad.fill(1))


class FwdMode:
    """Has the launches in its block carry a derivative along `seed`, from `param` to the `dual` of all they write."""

    def __init__(self, loss, param, seed=None, clear_gradients: bool = True) -> None:
        for field in [*(loss if isinstance(loss, (list, tuple)) else [loss]), param]:
            if not isinstance(field, Field):
                raise TypeError("the `loss` and the `param` of forward mode must be fields")
            if not field.has_dual():
                raise ValueError("the `loss` and the `param` of forward mode need a `dual`", "give `needs_dual=True`")
        count = math.prod(param.shape + param.element_shape)
        seed = [1.0] if seed is None and count == 1 else seed
        if seed is None or len(seed) != count:
            raise ValueError(f"`seed` must be a list with a number for each of the {count} in `param`")
        self.loss, self.param, self.seed, self.clear_gradients = loss, param, seed, clear_gradients

    def __enter__(self) -> None:
        if self.clear_gradients:
            _qdc.clear_shadows("dual")
        param, width = self.param, math.prod(self.param.element_shape)
        axes = [
            range(first, first + extent) for first, extent in zip(_qdc.array_layout(param)[1], param.shape, strict=True)
        ]
        for position, index in enumerate(itertools.product(*axes)):
            numbers = [float(number) for number in self.seed[position * width : (position + 1) * width]]
            param.dual[index or None] = _qdc.reshape(numbers, param.element_shape)
        _qdc.begin_tangents()

    def __exit__(self, *exception) -> None:
        _qdc.end_recording(None)
        self.param.dual.fill(0)


def clear_all_gradients() -> None:
    _qdc.clear_shadows("grad")


def grad_replaced(func):
    """A tape records none of its launches, but calls the function that `grad_for` names."""
    return _hidden(func, True, None)


def no_grad(func):
    return _hidden(func, False, lambda *arguments, **options: None)


def _hidden(func, is_replaced: bool, grad):
    hidden = _qdc.copy_function(func) or (lambda *arguments, **options: func(*arguments, **options))
    hidden._is_gradient_replaced, hidden.grad = is_replaced, grad
    return hidden


def grad_for(primal):
    if not getattr(primal, "_is_gradient_replaced", False):
        raise TypeError("`grad_for` takes a function that `qd.ad.grad_replaced` has decorated")
    if primal.grad is not None:
        raise TypeError(f"another function is the gradient of `{primal.__name__}` already")

    def decorator(func):
        primal.grad = func
        return func

    return decorator


def stop_grad(x) -> None:
    """Nothing that the block around this call reads from `x` has a derivative."""
    if hasattr(x, "_element_class"):
        for member in x._members():
            stop_grad(member)
    else:
        _qdc.stop_grad(x)
