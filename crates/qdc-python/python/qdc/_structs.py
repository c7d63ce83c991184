"""Structs, which a bundle holds as members with dotted names."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any


def nest(members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """`[("a.b", 1)]` gives `{"a": {"b": 1}}`."""
    tree: dict[str, Any] = {}
    for path, member in members:
        *outer, name = path.split(".")
        branch = tree
        for step in outer:
            branch = branch.setdefault(step, {})
        branch[name] = member
    return tree


class Struct(SimpleNamespace):
    """A copy of a struct. It is read-only, so that `field[i].x = 1` fails rather than be lost."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        super().__init__(**{name: Struct(it) if isinstance(it, dict) else it for name, it in members.items()})

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"this struct is a copy: to change an element of a field, write `field.{name}[i] = ...`")

    def __reduce__(self) -> tuple[type["Struct"], tuple[dict[str, Any]]]:
        return Struct, (vars(self),)


def struct_of(members: Iterable[tuple[str, Any]]) -> Struct:
    return Struct(nest(members))


def status_of(members: Iterable[tuple[str, Any]]) -> Struct:
    """What a kernel with checkpoints returns."""
    status = dict(members)
    return Struct(status if status["yielded"] else status | {"checkpoint": None})


class StructField:
    """A field of structs. Each member is an attribute: a `Field`, or another `StructField`."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        vars(self).update({name: StructField(it) if isinstance(it, dict) else it for name, it in members.items()})

    if TYPE_CHECKING:
        shape: tuple[int, ...]
        grad: Any
        dual: Any
    else:

        def __getattr__(self, name):
            # Not properties, which would hide members of the same names.
            if name == "shape":
                return next(iter(vars(self).values())).shape
            if name in ("grad", "dual"):
                return _shadow(self, name)
            raise AttributeError(f"this field's structs have no member {name!r}")

    def has_grad(self) -> bool:
        """Say whether any member has a `grad`."""
        return _shadow(self, "grad") is not None

    def has_dual(self) -> bool:
        """Say whether any member has a `dual`."""
        return _shadow(self, "dual") is not None

    def to_numpy(self, *, copy: bool | None = True) -> dict[str, Any]:
        """Return each member's `to_numpy`."""
        return {name: member.to_numpy(copy=copy) for name, member in vars(self).items()}

    def to_torch(self, device: Any = None, *, copy: bool | None = True) -> dict[str, Any]:
        """Return each member's `to_torch`."""
        return {name: member.to_torch(device, copy=copy) for name, member in vars(self).items()}

    def from_numpy(self, array_dict: Mapping[str, Any]) -> None:
        """Copy in an array or a tensor for each member."""
        for member, array in self._pair(array_dict):
            member.from_numpy(array)

    from_torch = from_numpy

    def fill(self, value: float) -> None:
        """Set every scalar of every member."""
        for member in vars(self).values():
            member.fill(value)

    def __getitem__(self, key: Any) -> Any:
        return Struct({name: member[key] for name, member in vars(self).items()})

    def __setitem__(self, key: Any, struct: Any) -> None:
        for member, value in self._pair(struct):
            member[key] = value

    def _pair(self, struct: Any) -> list[tuple[Any, Any]]:
        given = struct if isinstance(struct, Mapping) else vars(struct)
        if given.keys() != vars(self).keys():
            raise ValueError(f"the members are {list(vars(self))}, not {list(given)}")
        return [(member, given[name]) for name, member in vars(self).items()]

    def __repr__(self) -> str:
        return f"<qdc.StructField: {', '.join(vars(self))}>"


def _shadow(field: Any, kind: str) -> Any:
    """Its `grad` or its `dual`, or `None`. That of a `StructField` has only the members that have one."""
    if not isinstance(field, StructField):
        return getattr(field, kind)
    shadows = {name: shadow for name, member in vars(field).items() if (shadow := _shadow(member, kind)) is not None}
    return StructField(shadows) if shadows else None
