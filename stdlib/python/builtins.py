"""Python's built-in types and functions, as far as a module of kernels needs them.

Invariant: what is here behaves as it does in CPython, except that iterators are lists, and what is missing is refused
by name. A class with a `__new__` stands for values that the compiler holds in its own form. This module runs in every
build, so what is long or seldom used is imported, and costs nothing until it is read.
"""

import _qdc
from _exceptions import *
from _formatting import format as format
from _functions import *
from _iterators import iter as iter
from _iterators import next as next
from _objects import vars as vars
from _qdc import callable as callable
from _qdc import chr as chr
from _qdc import delattr as delattr
from _qdc import isinstance as isinstance
from _qdc import issubclass as issubclass
from _qdc import len as len
from _qdc import ord as ord
from _qdc import repr as repr
from _qdc import setattr as setattr
from _qdc import super as super


class object:
    from _objects import attributes as __dict__

    def __new__(cls):
        return _qdc.allocate(cls)

    def __init__(self) -> None:
        pass

    def __init_subclass__(cls) -> None:
        pass

    def __setattr__(self, name: "str", value) -> None:
        _qdc.store_attribute(self, name, value)


class _NotImplementedType:
    pass


NotImplemented = _NotImplementedType()
_MISSING = object()


class property:
    def __init__(self, fget, fset=None) -> None:
        self.fget, self.fset = fget, fset

    def __get__(self, instance, owner: type):
        return self if instance is None else self.fget(instance)

    def __set__(self, instance, value) -> None:
        if self.fset is None:
            raise TypeError(f"the property `{self.fget.__name__}` has no setter")
        self.fset(instance, value)

    def setter(self, fset) -> "property":
        return property(self.fget, fset)


class staticmethod:
    def __init__(self, function) -> None:
        self.function = function

    def __get__(self, instance, owner: type):
        return self.function


class classmethod(staticmethod):
    def __get__(self, instance, owner: type):
        return _qdc.bind(self.function, owner)


class type:
    _is_extensible = True

    def __new__(cls, value, /, *parts, **options):
        return _qdc.make_class(cls, value, *parts, options) if parts else _qdc.class_of(value)

    def __init__(cls, /, *parts, **options) -> None:
        pass

    def __call__(cls, /, *arguments, **keywords):
        return _qdc.instantiate(cls, arguments, keywords)


class int:
    from _strings import parse_int as _parse

    _is_extensible = True

    def __new__(cls, value=0, base=None):
        if cls is not int:
            return _qdc.allocate(cls, int(value, base))
        kind = _qdc.class_of(value)
        if kind is int:
            return value
        if kind is float or kind is bool:
            return _qdc.truncate(value)
        if hasattr(value, "__int__"):
            return value.__int__()
        if isinstance(value, str):
            return int._parse(value, 10 if base is None else base)
        return int(_qdc.plain(value)) if _is_extended(value) else _qdc.convert(value, int)

    def bit_count(self) -> "int":
        return sum([abs(self) >> bit & 1 for bit in range(self.bit_length())])

    def bit_length(self) -> "int":
        length = 0
        while abs(self) >> length:
            length += 1
        return length


class bool(int):
    def __new__(cls, value=False):
        if _qdc.is_run_time(value):
            return _qdc.convert(value, bool)
        return True if value else False


class float:
    _is_extensible = True

    def __new__(cls, value=0.0):
        if cls is not float:
            return _qdc.allocate(cls, float(value))
        if _qdc.class_of(value) in (float, int, bool, str):
            return _qdc.real(value)
        if hasattr(value, "__float__"):
            return value.__float__()
        return _qdc.real(value) if _is_extended(value) else _qdc.convert(value, float)

    def is_integer(self) -> bool:
        return self % 1 == 0


def _is_extended(value) -> bool:
    """Whether `value` is an instance of a subclass of a built-in type."""
    return _qdc.class_of(_qdc.plain(value)) is not _qdc.class_of(value)


class _Sequence:
    def index(self, wanted) -> int:
        for position, item in enumerate(self):
            if item == wanted:
                return position
        raise ValueError(f"{wanted!r} is not among the items")

    def count(self, wanted) -> int:
        return len([item for item in self if item == wanted])

    def __class_getitem__(cls, items):
        return cls


class tuple(_Sequence):
    _is_extensible = True

    def __new__(cls, items=()):
        return _qdc.tuple_of(items) if cls is tuple else _qdc.allocate(cls, _qdc.tuple_of(items))

    def __class_getitem__(cls, items):
        """As an annotation, a tuple of types means the same."""
        return items if isinstance(items, tuple) else (items,)


class list(_Sequence):
    def __new__(cls, items=()):
        made = []
        _qdc.splice(made, 0, 0, items)
        return made

    def append(self, item) -> None:
        _qdc.splice(self, len(self), len(self), (item,))

    def extend(self, items) -> None:
        _qdc.splice(self, len(self), len(self), items)

    def insert(self, position: int, item) -> None:
        position = len(self[:position])
        _qdc.splice(self, position, position, (item,))

    def pop(self, position: int = -1):
        item = self[position]
        position %= len(self)
        _qdc.splice(self, position, position + 1, ())
        return item

    def remove(self, item) -> None:
        self.pop(self.index(item))

    def reverse(self) -> None:
        _qdc.splice(self, 0, len(self), self[::-1])

    def sort(self, *, key=None, reverse: bool = False) -> None:
        _qdc.splice(self, 0, len(self), sorted(self, key=key, reverse=reverse))

    def clear(self) -> None:
        del self[:]

    def copy(self) -> "list":
        return list(self)

    def __iadd__(self, items) -> "list":
        self.extend(items)
        return self

    def __imul__(self, times: int) -> "list":
        _qdc.splice(self, 0, len(self), self * times)
        return self


class dict:
    def __new__(cls, pairs=(), /, **named):
        first = pairs if isinstance(pairs, dict) else {key: value for key, value in pairs}
        return {**first, **named}

    def __class_getitem__(cls, items):
        return cls

    def keys(self) -> list:
        return list(self)

    def values(self) -> list:
        return [self[key] for key in self]

    def items(self) -> list:
        return _qdc.pairs(self)

    def get(self, key, default=None):
        return self[key] if key in self else default

    def setdefault(self, key, default=None):
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key, default=_MISSING):
        value = self[key] if default is _MISSING else self.get(key, default)
        if key in self:
            del self[key]
        return value

    def update(self, pairs=(), /, **named) -> None:
        for key, value in dict(pairs, **named).items():
            self[key] = value

    def copy(self) -> "dict":
        return {**self}

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    @staticmethod
    def fromkeys(keys, value=None) -> "dict":
        return {key: value for key in keys}

    def __or__(self, other):
        return {**self, **other} if isinstance(other, dict) else NotImplemented

    def __ior__(self, other) -> "dict":
        self.update(other)
        return self

    def __repr__(self) -> "str":
        return "{" + ", ".join([f"{key!r}: {value!r}" for key, value in self.items()]) + "}"


class set:
    def __init__(self, items=()) -> None:
        self._members = {item: None for item in items}

    def add(self, item) -> None:
        self._members[item] = None

    def copy(self) -> "set":
        return set(self._members)

    def __contains__(self, item) -> bool:
        return item in self._members

    def __len__(self) -> int:
        return len(self._members)

    def __eq__(self, other) -> bool:
        return isinstance(other, set) and self._members == other._members

    def __iter__(self):
        raise NotImplementedError("qdc does not support iterating over a set, which has no order", "use a tuple")


frozenset = set


class str:
    from _formatting import format_fields as format
    from _formatting import format_percent as __mod__
    from _strings import (
        capitalize, center, count, endswith, find, index, isascii, isdigit, isidentifier, join, ljust, lower, lstrip,
        partition, removeprefix, removesuffix, replace, rfind, rjust, rpartition, rsplit, rstrip, split, startswith,
        strip, upper, zfill,
    )  # fmt: skip

    _is_extensible = True

    def __new__(cls, value=""):
        if cls is str and (_qdc.is_run_time(value) or _qdc.class_of(value) in (list, tuple)):
            return format(value)
        return _qdc.str_of(value) if cls is str else _qdc.allocate(cls, _qdc.str_of(value))


class slice:
    def __new__(cls, first, stop=_MISSING, step=None, /):
        return _qdc.make_slice(None, first, None) if stop is _MISSING else _qdc.make_slice(first, stop, step)

    start = property(lambda self: _qdc.slice_parts(self)[0])
    stop = property(lambda self: _qdc.slice_parts(self)[1])
    step = property(lambda self: _qdc.slice_parts(self)[2])

    def __eq__(self, other) -> bool:
        return isinstance(other, slice) and _qdc.slice_parts(self) == _qdc.slice_parts(other)


class range:
    """In a kernel its bounds may be run-time values."""

    def __init__(self, first, stop=None, step=None, /) -> None:
        self.start, self.stop = (0, first) if stop is None else (first, stop)
        self.step = 1 if step is None else step
        self._has_step = step is not None

    def __iter__(self):
        return _qdc.count(self.start, self.stop, self.step)

    def __len__(self) -> int:
        return len(tuple(self))

    def __getitem__(self, index):
        return tuple(self)[index]

    def __eq__(self, other) -> bool:
        return isinstance(other, range) and tuple(self) == tuple(other)

    def _loop_space(self) -> tuple:
        if self._has_step:
            raise TypeError(
                "a `range` that runs in a kernel cannot have a step",
                "count from zero and multiply, or unroll the loop with `qd.static(range(...))`",
            )
        return [(self.start, self.stop)], [0], False


class hash:
    """CPython's numbers differ from run to run, so this has none. It serves as the geometry of `qd.perf_dispatch`."""

    def __init__(self, value, /) -> None:
        self._hashed = value

    def _combine(self, other) -> "hash":
        return hash((self, other))

    def _refuse(self, *others):
        raise NotImplementedError("qdc's `hash` has no value, and serves only as the geometry of `qd.perf_dispatch`")

    __add__ = __radd__ = __mul__ = __rmul__ = __xor__ = __rxor__ = __mod__ = __and__ = _combine
    __bool__ = __eq__ = __ne__ = __repr__ = __index__ = _as_key = _refuse


_REFUSED = (
    "ascii", "bytearray", "bytes", "compile", "complex", "dir", "eval", "exec", "exit", "globals", "id",
    "input", "locals", "memoryview", "oct", "open", "quit", "__file__", "__import__",
)  # fmt: skip


def __getattr__(name: str):
    if name in _REFUSED:
        raise NotImplementedError(f"qdc does not support Python's `{name}`")
    raise AttributeError(name)
