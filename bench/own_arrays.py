"""The engine `quadrants-own`: a workload's NumPy arguments, moved into `qd.ndarray`s.

The state gets zero-copy NumPy views of those, so a driver still writes and reads it as NumPy.
"""

import inspect
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import Mock

import numpy as np
import quadrants as qd


def on_owners(callee: Callable[..., Any], is_array: list[bool], owners: dict[int, Any]) -> Any:
    """Call `callee` with each view's owner. It is generated: a loop over the arguments would add 3% to a launch."""
    names = [f"a{index}" for index in range(len(is_array))]
    passed = [f"owners[id({name})]" if array else name for name, array in zip(names, is_array, strict=True)]
    return eval(f"lambda {', '.join(names)}: callee({', '.join(passed)})", {"callee": callee, "owners": owners})


def adopt(module: ModuleType, step: Callable[[Any, Any], None], state: Any) -> SimpleNamespace:
    """Replace the arrays of `state` that `step` passes by views, and return kernels that accept those."""
    # Only a parameter's type tells an array of vectors from one of scalars, so rehearse a step without kernels.
    rehearsal = Mock()
    step(rehearsal, state)
    calls, types = {}, {}
    for name, args, _ in rehearsal.mock_calls:
        if any(isinstance(arg, np.ndarray) for arg in args):
            calls[name] = [isinstance(arg, np.ndarray) for arg in args]
            for arg, parameter in zip(args, inspect.signature(getattr(module, name)).parameters.values(), strict=False):
                if isinstance(arg, np.ndarray):
                    types[id(arg)] = parameter.annotation
    rehearsal.reset_mock()  # it would keep the originals alive

    owners = {}
    for key, array in vars(state).items() if types else ():
        if (declared := types.pop(id(array), None)) is not None:
            owner = qd.ndarray(declared.dtype, array.shape[: declared.ndim])
            view = owner.to_numpy(copy=False)
            view[...] = array
            setattr(state, key, view)
            owners[id(view)] = owner
    if types:
        raise TypeError("`step` passes a NumPy array that is not an attribute of the state")

    wrappers = {name: on_owners(getattr(module, name), is_array, owners) for name, is_array in calls.items()}
    return SimpleNamespace(**vars(module) | wrappers)
