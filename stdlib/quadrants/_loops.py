"""What a `for` can run over.

Invariant: `_loop_space` describes a loop that runs in the kernel, as the bounds of each axis, the axes from the
outermost in, and whether the indices come as one vector. `__iter__` gives the same indices to a loop that is unrolled.
"""

from _qdc import numeric, serialize_next_loop, size_next_blocks

__all__ = ["assume_in_range", "block_local", "cache_read_only", "grouped", "loop_config", "ndrange"]


class ndrange:
    def __init__(self, *extents, axes=None) -> None:
        self.bounds = [_bounds(extent) for extent in extents]
        natural = list(range(len(extents)))
        self.axes = natural if axes is None else list(axes)
        if axes is not None and sorted(axes) != natural:
            raise ValueError(f"`axes` must name each of the {len(extents)} axes once, but is {axes}")

    def _loop_space(self) -> tuple:
        return self.bounds, self.axes, False

    def __iter__(self) -> list:
        visits = [()]
        for axis in self.axes:
            visits = [(*outer, index) for outer in visits for index in range(*self.bounds[axis])]
        depths = [self.axes.index(axis) for axis in range(len(self.axes))]
        return [tuple([visit[depth] for depth in depths]) for visit in visits]


def _bounds(extent) -> tuple:
    if not hasattr(extent, "__len__") and not isinstance(extent, (tuple, list)):
        return 0, extent
    if len(extent) != 2:
        raise ValueError(f"an axis of `ndrange` is a length or a pair of bounds, but this has {len(extent)} items")
    return tuple(extent)


class grouped:
    def __init__(self, x) -> None:
        if not hasattr(x, "_loop_space"):
            raise TypeError("`qd.grouped` takes a `qd.ndrange`, a field or an ndarray")
        self.space = x

    def _loop_space(self) -> tuple:
        bounds, axes, _ = self.space._loop_space()
        return bounds, axes, True

    def __iter__(self) -> list:
        return [numeric(indices) for indices in self.space]


def loop_config(*, block_dim=None, serialize: bool = False, parallelize=None, bit_vectorize: bool = False, name=None):
    """Applies to the next loop. `block_dim` matters only if that uses `qd.simt`."""
    if block_dim is not None:
        size_next_blocks(block_dim)
    if serialize or parallelize == 1:
        serialize_next_loop()


def block_local(*fields) -> None:
    """A hint, which qdc does not need."""


cache_read_only = block_local


def assume_in_range(val, base, low, high):
    return val
