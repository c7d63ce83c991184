"""What the native module leaves to Python when it exchanges arrays with another library.

Invariant: only `to_torch` imports torch, and a tensor is never read as other than the numbers that it shows.
"""

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from qdc._native import Array

_CPU = 1


def _torch_of(value: object) -> Any:
    """The module `torch`, if this is one of its tensors."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(value, torch.Tensor) else None


def capsule_of(producer: Any, version: tuple[int, int], stream: int | None, written: bool) -> object:
    """Borrow an array for work on `stream`."""
    torch = _torch_of(producer)
    if torch is None:
        return _ask(producer, version, stream, written)
    if producer.is_neg():
        # torch would lend the numbers as they are stored, with the wrong sign.
        raise BufferError("it is lazily negated; `resolve_neg()` makes a copy that is not")
    if producer.requires_grad:
        if torch.is_grad_enabled():
            raise BufferError(
                "it requires a gradient, which would not flow through the kernel; "
                "pass its `detach()`, or use `qdc.autograd.function`"
            )
        producer = producer.detach()
    if written and not producer.is_inference():
        # As any operation in place does, so that autograd notices if it had saved the old values.
        torch.autograd.graph.increment_version(producer)
    if stream is None:
        return _ask(producer, version, stream, written)
    with torch.cuda.device(producer.device):
        return _ask(producer, version, stream, written)


def _ask(producer: Any, version: tuple[int, int], stream: int | None, written: bool) -> object:
    try:
        return producer.__dlpack__(stream=stream, max_version=version, copy=False if written else None)
    except TypeError:  # It is from before version 1.
        return producer.__dlpack__(stream=stream)


def gradient_of(array: Any) -> Any:
    """Its `grad`, or `None`. As under Quadrants, a tensor that requires one is given zeros."""
    torch = _torch_of(array)
    if torch is None:
        return getattr(array, "grad", None)
    if not array.is_leaf and torch.is_grad_enabled():
        # `capsule_of` will refuse the array itself, and say why.
        return array
    if array.requires_grad and array.grad is None:
        array.grad = torch.zeros_like(array)
    return array.grad


def unwatched(array: Any) -> Any:
    """A tensor as an adjoint's argument, which gets its gradient with no help from autograd.

    One that autograd has computed stays as it is, since the gradient would go no further back.
    """
    if _torch_of(array) is None or not array.is_leaf:
        return array
    gradient_of(array)
    return array.detach()


def on_host(source: Any) -> Any:
    """`source`, or its numbers, in a form that `numpy.asarray` takes."""
    if torch := _torch_of(source):
        lacking_in_numpy = source.is_floating_point() and source.dtype not in (torch.half, torch.float, torch.double)
        return (source.float() if lacking_in_numpy else source).numpy(force=True)
    if isinstance(source, np.ndarray | np.generic | Array) or not hasattr(source, "__dlpack_device__"):
        return source
    return np.from_dlpack(source) if source.__dlpack_device__()[0] == _CPU else np.from_dlpack(source, device="cpu")


def made_dense(source: Any, dtype: np.dtype[Any]) -> Any:
    """A torch tensor as a plain one of that dtype, on its own device. Anything else stays as it is."""
    torch = _torch_of(source)
    return source.detach().resolve_neg().to(getattr(torch, dtype.name)).contiguous() if torch else source


def numpy_view(owner: Array[Any, Any], address: int, shape: Sequence[int]) -> np.ndarray[Any, Any]:
    # Not through DLPack, from which older versions of NumPy make only read-only arrays.
    interface = {"version": 3, "data": (address, False), "shape": tuple(shape), "typestr": owner.dtype.str}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def to_torch(array: Array[Any, Any], subject: str, is_shareable: bool, device: Any, copy: bool | None) -> Any:
    import torch

    wanted = torch.device("cpu" if device is None else device)
    is_on_gpu = array.__dlpack_device__()[0] != _CPU
    # A torch that was built without this GPU can still have a copy.
    if not is_shareable or (is_on_gpu and copy is not False and not torch.cuda.is_available()):
        return torch.from_numpy(array.to_numpy()).to(wanted)
    view = torch.from_dlpack(array)
    is_there = wanted.type == view.device.type and wanted.index in (None, view.device.index or 0)
    if not copy and (device is None or is_there):
        return view
    if copy is False:
        raise ValueError(f"{subject} is on {view.device}, so only a copy can be on {wanted}")
    result = view.to(wanted, copy=True)
    if is_on_gpu:
        # The next launch may be on another stream, and must not overtake the copy.
        torch.cuda.current_stream(view.device).synchronize()
    return result
