"""`qd.perf_dispatch`: several implementations of one function, of which the loader runs the fastest."""

import _qdc

from ._arrays import Tensor
from ._print import RunTimeText


def perf_dispatch(
    *, get_geometry_hash, first_warmup: int = 1, warmup: int = 0, active: int = 1,
    repeat_after_count: int | None = None, repeat_after_seconds: float | None = None,
):  # fmt: skip
    if active < 1:
        raise ValueError("`active` must be at least 1")

    def decorate(prototype):
        dispatcher, function = _Dispatcher(prototype.__name__, get_geometry_hash), _qdc.copy_function(prototype)
        dispatcher.first_warmup, dispatcher.warmup, dispatcher.active = first_warmup, warmup, active
        dispatcher.repeat_after_count, dispatcher.repeat_after_seconds = repeat_after_count, repeat_after_seconds
        function._dispatcher, function.register = dispatcher, dispatcher.register
        return function

    return decorate


class _Dispatcher:
    def __init__(self, name: str, geometry_of) -> None:
        self.name, self.geometry_of, self.implementations = name, geometry_of, []

    def register(self, implementation=None, *, is_compatible=None):
        if implementation is None:
            return lambda implementation: self.register(implementation, is_compatible=is_compatible)
        self.implementations.append((implementation, is_compatible))
        return implementation

    def __call__(self, /, *arguments, **options):
        def choice(implementation, is_compatible) -> tuple:
            suits = True if is_compatible is None else is_compatible(*arguments, **options)
            return implementation.__name__, suits, lambda: implementation(*arguments, **options)

        if not _qdc.in_routine() and not _qdc.in_kernel():
            return _qdc.host_effect(f"calling `{self.name}`")
        geometry = _numbers_in(self.geometry_of(*arguments, **options))
        return _qdc.dispatch(self, geometry, [choice(*each) for each in self.implementations])


def _numbers_in(geometry) -> list:
    """An array counts as its shape, and any other object as nothing. Geometries that are confused share a winner."""
    if hasattr(geometry, "_hashed"):
        return _numbers_in(geometry._hashed)
    if isinstance(geometry, RunTimeText):
        return _numbers_in(geometry.parts)
    if isinstance(geometry, (tuple, list)):
        return [number for item in geometry for number in _numbers_in(item)]
    if isinstance(geometry, str):
        return [ord(letter) for letter in geometry]
    if isinstance(geometry, Tensor):
        return list(geometry.shape)
    return list(_qdc.entries(geometry)) if _qdc.is_numeric(geometry) else []
