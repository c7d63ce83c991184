"""Kernels and routines as functions that torch can differentiate. Only this module needs torch.

Invariant: `backward` sees the arrays and fields as its own `forward` left them, whatever has been called since.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from qdc._native import Array, Differentiable, Field, Kernel

__all__ = ["function"]


def function(
    entry: Callable[..., Any], *, inputs: Sequence[Field] = (), outputs: Sequence[Field] = ()
) -> Callable[..., Any]:
    """Make a function of tensors from a kernel or a routine that has a gradient.

    It takes a tensor for each field in `inputs`, and then the entry's arguments, and changes none of them. It returns
    a new tensor for each array that the entry writes, one for each field in `outputs`, and then the entry's result if
    there is one: as a tuple, unless that is one thing. A field that is only an output starts each call as zeros.
    """
    if not isinstance(entry, Kernel):
        raise TypeError(f"expected a kernel or a routine of a loaded module, not {entry!r}")
    return _Entry(entry, list(inputs), list(outputs))


class _Entry:
    def __init__(self, kernel: Kernel, inputs: list[Field], outputs: list[Field]) -> None:
        self.__name__, self.__doc__ = kernel.__name__, kernel.__doc__
        self.native, self.inputs, self.outputs = Differentiable(kernel), inputs, outputs
        for fields in inputs, outputs:
            for field in fields:
                if not isinstance(field, Field) or not self.native.can_use(field):
                    raise TypeError(f"{field!r} is not a field of the module that has `{self.__name__}`")
                if fields.count(field) > 1:
                    raise ValueError(f"{field!r} is named twice")
        arrays = self.native.arrays()
        self.arrays = [name for name, _, _ in arrays]
        self.written = [name for name, is_written, _ in arrays if is_written]
        self.differentiated = [name for name, _, has_gradient in arrays if has_gradient]
        self.field_gradients = self.native.field_gradients() + [field.grad for field in inputs if field.has_grad()]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        count = len(self.inputs)
        if len(args) < count:
            raise TypeError(f"`{self.__name__}` needs a tensor for {self.inputs[len(args)]!r}")
        values = self.native.bind(args[count:], kwargs)
        arrays = [values.pop(name) for name in self.arrays]
        for field, tensor in zip(self.inputs, args, strict=False):
            self._check(f"the value of {field!r}", tensor, is_array=True, has_gradient=field.has_grad())
        for name, argument in [*zip(self.arrays, arrays, strict=True), *values.items()]:
            subject = f"argument `{name}` of `{self.__name__}`"
            self._check(subject, argument, is_array=name not in values, has_gradient=name in self.differentiated)
        values = {name: it.tolist() if torch.is_tensor(it) else copy.deepcopy(it) for name, it in values.items()}
        *tensors, result = _Call.apply(self, values, *args[:count], *arrays)
        returned = tensors if result is None else [*tensors, result]
        return returned[0] if len(returned) == 1 else tuple(returned)

    @staticmethod
    def _check(subject: str, argument: Any, *, is_array: bool, has_gradient: bool) -> None:
        if is_array and not torch.is_tensor(argument):
            raise TypeError(f"{subject} must be a tensor, but has type {type(argument).__name__}")
        if not has_gradient and torch.is_grad_enabled() and _requires_grad(argument):
            raise TypeError(
                f"{subject} requires a gradient, but only an array or a field that is declared `needs_grad=True` "
                "gets one; pass its `detach()`"
            )


def _requires_grad(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return any(map(_requires_grad, argument))
    return torch.is_tensor(argument) and bool(argument.requires_grad)


class _Call(torch.autograd.Function):  # type: ignore[misc]
    """Its tensors are those of the input fields, then the arrays. Its last output is the entry's result."""

    @staticmethod
    def forward(context: Any, entry: _Entry, values: dict[str, Any], *tensors: Any) -> tuple[Any, ...]:
        count, device = len(entry.inputs), tensors[0].device if tensors else None
        for field in entry.outputs:
            field.fill(0)
        for field, tensor in zip(entry.inputs, tensors, strict=False):
            field.from_torch(tensor)
        given = zip(entry.arrays, tensors[count:], strict=True)
        arrays = {name: _copy(it) if name in entry.written else _dense(it) for name, it in given}
        result = entry.native.forward(values | arrays)

        written = [arrays[name] for name in entry.written]
        read_back = [field.to_torch(device) for field in entry.outputs]
        varies = [name in entry.differentiated for name in entry.written] + [it.has_grad() for it in entry.outputs]
        context.mark_non_differentiable(*(it for it, does in zip(written + read_back, varies, strict=True) if not does))
        context.save_for_backward(*arrays.values())
        context.entry, context.values, context.fields = entry, values, entry.native.copy_fields()
        context.devices = [tensor.device for tensor in tensors[:count]]
        return *written, *read_back, result

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
        entry: _Entry = context.entry
        arrays = {name: it.detach() for name, it in zip(entry.arrays, context.saved_tensors, strict=True)}
        seeded = dict(zip(entry.written, seeds, strict=False))
        gradients = {
            name: _copy(seeded[name]) if name in seeded else torch.zeros_like(arrays[name])
            for name in entry.differentiated
        }
        for gradient in entry.field_gradients:
            gradient.fill(0)
        for field, seed in zip(entry.outputs, seeds[len(entry.written) :], strict=False):
            if field.has_grad():
                field.grad.from_torch(seed)
        with _as_they_were(entry.native, context.fields):
            entry.native.backward(context.values | arrays | {f"{name}.grad": it for name, it in gradients.items()})
        of_fields = zip(entry.inputs, context.devices, strict=True)
        by_field = [field.grad.to_torch(device) if field.has_grad() else None for field, device in of_fields]
        return None, None, *by_field, *map(gradients.get, entry.arrays)


def _dense(tensor: Any) -> Any:
    return tensor.detach().resolve_neg().contiguous()


def _copy(tensor: Any) -> Any:
    return tensor.detach().resolve_neg().clone(memory_format=torch.contiguous_format)


@contextmanager
def _as_they_were(native: Differentiable, earlier: list[tuple[Array, Array]]) -> Iterator[None]:
    present = native.copy_fields()
    try:
        _put_back(earlier)
        yield
    finally:
        _put_back(present)


def _put_back(copies: list[tuple[Array, Array]]) -> None:
    for field, contents in copies:
        field.copy_from(contents)
