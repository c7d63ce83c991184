"""Where the recorder gets between a script and Quadrants 1.3.

Invariant: a launch that is not skipped runs as it would have. Quadrants' own kernels, such as that of `fill`, are not
reported, and so count as the host's doing.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import quadrants as qd
from quadrants.lang import impl
from quadrants.lang.ast import ast_transformer
from quadrants.lang.kernel import Kernel

from qdc.record import _quadrants
from qdc.record._log import RecordingError
from qdc.record._sources import is_library

Properties = dict[tuple[int, str], tuple[Any, Any]]
"""By an object's identity and a property's name: the object, and what the property gave."""


class Launch(NamedTuple):
    kernel: Any
    specialisation: Any
    """Equal for the launches that share compiled code."""
    parameters: list[tuple[str, Any]]
    """The name and the annotation of each."""
    arguments: list[Any]
    is_adjoint: bool
    properties: Properties
    """Those that the kernel has read, if it has just been compiled."""
    run: Callable[[], Any] | None
    """`None` if it is skipped."""


@contextlib.contextmanager
def watching(on_launch: Callable[[Launch], Any], is_skipped: Callable[[str], bool]) -> Iterator[None]:
    """`on_launch` must run the launch, and give its result. `is_skipped` takes a kernel's qualified name."""
    call, launch_kernel, properties = Kernel.__call__, Kernel.launch_kernel, Properties()

    def call_or_skip(self: Any, *ordered: Any, **named: Any) -> Any:
        # With this cache, Quadrants would not read the kernel's source, and so would run none of its properties.
        impl.get_runtime().src_ll_cache = False
        if is_library(self.func.__module__) or not is_skipped(self.func.__qualname__):
            return call(self, *ordered, **named)
        fused = self.fuse_args(is_func=False, is_pyfunc=False, py_args=ordered, kwargs=named, global_context=None)
        arguments = tuple(map(_quadrants.unwrapped, fused))
        return on_launch(_describe(self, self.mapper.lookup(False, arguments)[0], arguments, {}, None))

    def launch(self: Any, key: Any, front: Any, compiled: Any, *arguments: Any, **options: Any) -> Any:
        run = functools.partial(launch_kernel, self, key, front, compiled, *arguments, **options)
        seen = properties.copy()
        properties.clear()
        return run() if is_library(self.func.__module__) else on_launch(_describe(self, key, arguments, seen, run))

    def read_attribute(holder: Any, name: str, *default: Any) -> Any:
        value = getattr(holder, name, *default)
        if isinstance(getattr(type(holder), name, None), property) and not _quadrants.exists_only_in_kernel(value):
            properties[id(holder), name] = holder, value
        return value

    with (
        mock.patch.multiple(Kernel, __call__=call_or_skip, launch_kernel=launch),
        mock.patch.object(ast_transformer, "getattr", read_attribute, create=True),
        _noting_primal(qd.Field, "grad"),
        _noting_primal(qd.Field, "dual"),
        _noting_primal(qd.Ndarray, "grad"),
    ):
        yield


def _describe(
    kernel: Any, key: Any, arguments: tuple[Any, ...], properties: Properties, run: Callable[[], Any] | None
) -> Launch:
    if kernel.autodiff_mode.name == "FORWARD" or kernel.use_checkpoints:
        feature = "has checkpoints" if kernel.use_checkpoints else "is differentiated in forward mode"
        raise RecordingError(f"`{kernel.func.__qualname__}` cannot be recorded, since it {feature}")
    is_adjoint = kernel.autodiff_mode.name == "REVERSE"
    primals = (it for it in impl.get_runtime().kernels if getattr(it, "grad", None) is kernel)
    decorated = (next(primals) if is_adjoint else kernel).quadrants_callable
    parameters = [(it.name, it.annotation) for it in kernel.arg_metas]
    return Launch(decorated, (kernel, key), parameters, list(arguments), is_adjoint, properties, run)


def _noting_primal(cls: type, kind: str) -> Any:
    attach = getattr(cls, f"_set_{kind}")

    def note(self: Any, shadow: Any) -> None:
        _quadrants.primals[id(shadow)] = self, kind
        attach(self, shadow)

    return mock.patch.object(cls, f"_set_{kind}", note)
