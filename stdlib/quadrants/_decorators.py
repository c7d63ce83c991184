"""The decorators that mark code as the kernel language."""

from _qdc import decorate

__all__ = ["data_oriented", "func", "kernel", "pure", "pyfunc", "real_func"]


def kernel(function=None, *, pure=None, fastcache: bool = False, graph: bool = False, checkpoints: bool = False):
    """The other options choose how Quadrants caches and launches a kernel. The loader replays any as a graph."""
    if function is None:
        return lambda function: kernel(function, checkpoints=checkpoints)
    decorated = decorate(function, "kernel")
    if checkpoints:
        decorated._has_checkpoints = True
    return decorated


def func(function=None, *, is_real_function: bool = False, requires_top_level: bool = False):
    """`requires_top_level` asks for an error if a call is not at the top of its kernel."""
    if function is None:
        return lambda function: func(function, is_real_function=is_real_function, requires_top_level=requires_top_level)
    decorated = decorate(function, "real_func" if is_real_function else "func")
    if requires_top_level:
        decorated._requires_top_level = True
    return decorated


def real_func(function):
    return decorate(function, "real_func")


def pyfunc(function):
    return decorate(function, "pyfunc")


def pure(function):
    return function


def data_oriented(cls: type | None = None, *, template_primitives: bool = True):
    """Any class may have kernels and funcs as methods. No program can change a member after the build."""
    return data_oriented if cls is None else cls
