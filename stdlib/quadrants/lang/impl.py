"""Quadrants has no public way to ask for the default types, so programs read them from its run-time system."""

from _qdc import scalar_type

from quadrants._refusals import refuse


def _refuse(spelling: str):
    refuse("the run-time system's own interfaces", f"qd.lang.impl.{spelling}")


class _Defaults:
    def __init__(self, spelling: str) -> None:
        self._spelling = spelling

    default_fp = property(lambda self: scalar_type(float))
    default_ip = property(lambda self: scalar_type(int))

    def __getattr__(self, name: str):
        _refuse(f"{self._spelling}.{name}")

    def __setattr__(self, name: str, value) -> None:
        if name != "_spelling":
            _refuse(f"{self._spelling}.{name} = ...")
        super().__setattr__(name, value)


def get_runtime() -> _Defaults:
    return _Defaults("get_runtime()")


def current_cfg() -> _Defaults:
    return _Defaults("current_cfg()")


def __getattr__(name: str):
    _refuse(name)
