"""One kernel source, many builds: extents, parameters and bags.

A source imports this module, and still runs under Quadrants. The compiler embeds this very text, so it keeps to the
Python that the compiler evaluates.
"""

from typing import TYPE_CHECKING, Any

import quadrants as qd

try:
    from _qdc import extent as _set_at_load  # Only the compiler has this module.
except ImportError:

    def _set_at_load(name: str, default: int) -> int:
        return default


__all__ = ["Bag", "constant", "extent", "per_cell", "scalar"]

_MAX_EXTENT = 2**31 - 1


def extent(name: str, default: int) -> int:
    """A whole number that a program may set when it loads the bundle. Under Quadrants it is `default`."""
    if not isinstance(name, str) or not _is_identifier(name):
        raise ValueError(f"the name of an extent must be an ASCII identifier, but this is {name!r}")
    if not isinstance(default, int) or isinstance(default, bool) or not 0 <= default <= _MAX_EXTENT:
        raise ValueError(f"the default of an extent must be an `int` from 0 to {_MAX_EXTENT}, but this is {default!r}")
    value: int = _set_at_load(name, default)
    return value


def _is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def constant(value: Any) -> Any:
    """A parameter that is `value` at every index, and is compiled into the kernels that read it."""
    return _Constant(value)


def scalar(dtype: Any) -> Any:
    """A parameter that has one value at every index, which the host sets as it would a field of shape `()`."""
    return _Scalar(qd.field(dtype, shape=()))


def per_cell(dtype: Any, shape: int | tuple[int, ...]) -> Any:
    """A parameter that has a value for each index. It is a plain field."""
    return qd.field(dtype, shape=shape)


class _Constant:
    # The compiler exports the field that such an object holds, if any, under the object's own name.
    _exports = "field"

    def __init__(self, value: Any) -> None:
        self._value = value

    def __getitem__(self, index: Any) -> Any:
        return self._value


class _Scalar:
    _exports = "field"

    def __init__(self, field: Any) -> None:
        self._field = field

    def __getitem__(self, index: Any) -> Any:
        return _read(self._field)

    def __setitem__(self, index: None, value: Any) -> None:
        self._field[index] = value

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_field"), name)


def _element_of(field: qd.Template) -> Any:
    return field[None]


_read = qd.pyfunc(_element_of)


class Bag:
    """A namespace of parameters, helpers and other bags, which cannot be changed. `a | b` has the members of both."""

    # The compiler exports each field in it as `bag.member`.
    _exports = "members"

    def __init__(self, /, **members: Any) -> None:
        for name, member in members.items():
            if name.startswith("_") or not _is_identifier(name):
                raise ValueError(f"a member's name must be a public ASCII identifier, but this is {name!r}")
            object.__setattr__(self, name, member)

    def __or__(self, other: "Bag") -> "Bag":
        return _merged(self, other, "") if isinstance(other, Bag) else NotImplemented

    def __setattr__(self, name: str, member: Any) -> None:
        raise TypeError(f"a bag cannot be changed: merge it with another, as in `bag | Bag({name}=...)`")

    def __repr__(self) -> str:
        return f"<Bag: {', '.join(vars(self))}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _merged(left: Bag, right: Bag, path: str) -> Bag:
    members = dict(vars(left))
    for name, member in vars(right).items():
        earlier = members.setdefault(name, member)
        if isinstance(earlier, Bag) and isinstance(member, Bag):
            members[name] = _merged(earlier, member, f"{path}{name}.")
        elif not _are_same(earlier, member):
            raise ValueError(f"these bags cannot be merged: each has its own `{path}{name}`")
    return Bag(**members)


def _are_same(a: Any, b: Any) -> bool:
    """Whether equal numbers or strings are one object is up to the Python that runs this."""
    return a is b or (isinstance(a, (int, float, str)) and type(a) is type(b) and a == b)
