"""Python's built-in functions. Kernels and routines can call them too."""

import _qdc

# This module runs before `object` exists.
_MISSING = []


def hasattr(value, name: str) -> bool:
    return len(_qdc.find_attribute(value, name)) > 0


def getattr(value, name: str, default=_MISSING):
    found = _qdc.find_attribute(value, name)
    if not found and default is _MISSING:
        raise AttributeError(f"{value!r} has no attribute `{name}`")
    return found[0] if found else default


def enumerate(items, start: int = 0) -> list:
    items = tuple(items)
    return [(start + position, items[position]) for position in range(len(items))]


def zip(*iterables, strict: bool = False) -> list:
    columns = [tuple(items) for items in iterables]
    length = min([len(column) for column in columns], default=0)
    if strict and any(len(column) != length for column in columns):
        raise ValueError("the arguments of `zip` differ in length")
    return [tuple([column[row] for column in columns]) for row in range(length)]


def reversed(items):
    if isinstance(items, range) and _qdc.in_routine():
        length = max(0, -((items.start - items.stop) // items.step))
        return range(items.start + (length - 1) * items.step, items.start - items.step, -items.step)
    return list(items)[::-1]


def map(function, *iterables) -> list:
    return [function(*arguments) for arguments in zip(*iterables, strict=False)]


def filter(test, items) -> list:
    return [item for item in items if (item if test is None else test(item))]


def sorted(items, *, key=None, reverse: bool = False) -> list:
    if reverse:
        return sorted(reversed(items), key=key)[::-1]
    keys, ordered = [], []
    for item in items:
        rank = item if key is None else key(item)
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if rank < keys[middle] else (middle + 1, high)
        keys.insert(low, rank)
        ordered.insert(low, item)
    return ordered


def sum(items, start=0):
    for item in items:
        start = start + item
    return start


def any(items) -> bool:
    found = False
    for item in items:
        found = found | bool(item)
    return found


def all(items) -> bool:
    holds = True
    for item in items:
        holds = holds & bool(item)
    return holds


def _extreme(op: str, arguments: tuple, key, default):
    items = tuple(arguments[0]) if len(arguments) == 1 else arguments
    if not items:
        if default is _MISSING:
            raise ValueError(f"`{op}` is given no items")
        return default
    best = items[0]
    for item in items[1:]:
        if key is None and _qdc.is_numeric(item) and (_qdc.in_kernel() or _is_set_at_load(best, item)):
            best = _qdc.apply(op, best, item)
        else:
            challenger, holder = (item, best) if key is None else (key(item), key(best))
            best = item if (challenger < holder if op == "min" else holder < challenger) else best
    return best


def _is_set_at_load(*numbers) -> bool:
    return not _qdc.in_routine() and any([_qdc.is_run_time(number) for number in numbers])


def min(*arguments, key=None, default=_MISSING):
    return _extreme("min", arguments, key, default)


def max(*arguments, key=None, default=_MISSING):
    return _extreme("max", arguments, key, default)


def abs(value):
    is_plain = _qdc.is_numeric(value) and not hasattr(value, "__abs__")
    return _qdc.apply("abs", value) if is_plain else value.__abs__()


def pow(base, exponent):
    return base**exponent


def divmod(dividend, divisor) -> tuple:
    return dividend // divisor, dividend % divisor


def round(value, ndigits: int | None = None):
    if hasattr(value, "__round__"):
        return value.__round__() if ndigits is None else value.__round__(ndigits)
    if isinstance(value, int):
        unit = 10 ** -min(ndigits or 0, 0)
        units, rest = divmod(int(value), unit)
        return unit * (units + (2 * rest + units % 2 > unit))
    if ndigits is None:
        return int(_qdc.libm("rint", value))
    if ndigits < 0:
        raise NotImplementedError("qdc does not support rounding a real to a negative number of digits")
    return float(_qdc.decimal(value, ndigits, False))


def bin(value: int) -> str:
    return format(int(value), "#b")


def hex(value: int) -> str:
    return format(int(value), "#x")


def print(*values, sep: str | None = None, end: str | None = None, **options) -> None:
    """Module code says nothing: it is only being compiled."""
    if _qdc.in_kernel() or _qdc.in_routine():
        from quadrants import _print

        if "file" in options:
            raise NotImplementedError("qdc does not support printing to a file")
        _print.print(values, sep, end)
