"""How much scratch each algorithm is given. The numbers are Quadrants', whose trees have 256 children to a node."""

from _qdc import apply, select

FAN_OUT = 256
MAX_DEPTH = 4


def _levels(n, count: int) -> list:
    """The sizes of the `count` levels above `n` leaves."""
    sizes = [n]
    for _ in range(count):
        sizes.append((sizes[-1] - 1) // FAN_OUT + 1)
    return sizes[1:]


def _depth(n, log256_max_n: int | None) -> int:
    depth = 1 + sum([n > FAN_OUT**level for level in range(1, MAX_DEPTH)]) if log256_max_n is None else log256_max_n
    if not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
        raise ValueError(f"`log256_max_n` must be a number from 1 to {MAX_DEPTH} that is known while compiling")
    return depth


def _total(sizes: list):
    return apply("max", sum(sizes), 1)


def reduce_scratch_slots(n, log256_max_n: int | None = None):
    return _total(_levels(n, _depth(n, log256_max_n) - 1))


exclusive_scan_scratch_slots = reduce_scratch_slots


def select_scratch_slots(n):
    first, *others = _levels(n, MAX_DEPTH)
    return _total([n, first, *[size * (size > 1) for size in others]])


def reduce_by_key_scratch_slots(n):
    return select(n > FAN_OUT, select_scratch_slots(n), _total([n]))


def sort_scratch_slots(n, log256_max_n: int | None = None):
    counters = _levels(n, 1)[0] * FAN_OUT
    return _total([counters, *_levels(counters, _depth(n, log256_max_n) - 1)])
