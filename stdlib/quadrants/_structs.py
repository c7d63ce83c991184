"""Structs, and fields of them.

Invariant: a struct's attributes are its members, in order, each of the type that its class's `_struct_members` gives.
A field's attributes are `_element_class` and a field for each member.
"""

import dataclasses

import _qdc

from . import _arrays
from ._refusals import refuse_name
from .types import MatrixType, Template, is_real

__all__ = ["Struct", "StructField", "dataclass"]


class _Value:
    """The base of every struct type."""

    def __init__(self, /, *ordered, **named) -> None:
        members, name = type(self)._struct_members, type(self).__name__
        if len(ordered) > len(members):
            raise TypeError(f"`{name}` has {len(members)} members, but is given {len(ordered)}")
        given = dict(zip(members, ordered, strict=False))
        for member in named:
            if member in given or member not in members:
                raise TypeError(
                    f"`{name}` is given `{member}` twice" if member in given else f"`{name}` has no member `{member}`"
                )
        given.update(named)
        for member, kind in members.items():
            _qdc.store_own_attribute(self, member, _as_member(kind, given.get(member)))

    def __setattr__(self, name: str, value) -> None:
        if name not in type(self)._struct_members:
            raise AttributeError(f"`{type(self).__name__}` has no member `{name}`")
        _qdc.store_own_attribute(self, name, _as_member(type(self)._struct_members[name], value))

    def __getitem__(self, member: str):
        return getattr(self, member)

    @property
    def keys(self) -> list:
        return list(type(self)._struct_members)

    def to_dict(self) -> dict:
        members = {name: getattr(self, name) for name in type(self)._struct_members}
        return {name: it.to_dict() if isinstance(it, _Value) else it for name, it in members.items()}

    @classmethod
    def field(cls, shape=None, *, order=None, offset=None, needs_grad=False, needs_dual=False, **options):
        def member(kind):
            can_vary = _is_struct_type(kind) or is_real(kind.dtype if isinstance(kind, MatrixType) else kind)
            shadows = {"needs_grad": needs_grad and can_vary, "needs_dual": needs_dual and can_vary}
            return _arrays.field(kind, shape, order, offset=offset, **shadows)

        return StructField(cls, {name: member(kind) for name, kind in cls._struct_members.items()})


def _is_struct_type(kind) -> bool:
    return isinstance(kind, type) and issubclass(kind, _Value)


def _as_member(kind, value):
    """`None` gives zeros."""
    if _is_struct_type(kind):
        return kind() if value is None else convert(kind, value)
    value = _qdc.numeric(0 if value is None else value)
    if isinstance(kind, MatrixType):
        return kind(value)
    if _qdc.shape_of(value):
        raise TypeError(f"a member of type `{_qdc.scalar_type(kind)}` cannot take a vector or a matrix")
    return _qdc.cast(value, kind)


def convert(cls: type, value):
    """A struct of `cls` from a dict or another struct, which must have the same members."""
    if not isinstance(value, (dict, _Value)):
        raise TypeError(f"expected a struct of type `{cls.__name__}`, but this is no struct")
    members = value if isinstance(value, dict) else {name: getattr(value, name) for name in type(value)._struct_members}
    if sorted(members) != sorted(cls._struct_members):
        raise TypeError(f"`{cls.__name__}` has the members {list(cls._struct_members)}, but this has {list(members)}")
    return cls(**members)


def _make(name: str, members: dict, bases: tuple = (), methods: dict | None = None) -> type:
    if not members:
        raise TypeError(f"`{name}` has no members")
    for kind in members.values():
        if not _is_struct_type(kind) and not isinstance(kind, MatrixType):
            _qdc.scalar_type(kind)
    return type(name, (*bases, _Value), {**(methods or {}), "_struct_members": members})


def dataclass(cls: type) -> type:
    for member in cls.__annotations__:
        if member in vars(cls):
            raise TypeError(f"the member `{member}` of a struct cannot have a default")
    return _make(cls.__name__, cls.__annotations__, (cls,))


def struct(**members) -> type:
    return _make("struct", members)


class Struct:
    """Makes a struct whose type is that of its members."""

    def __new__(cls, members: dict | None = None, /, **named):
        given = {name: Struct(it) if isinstance(it, dict) else it for name, it in {**(members or {}), **named}.items()}
        return _make("Struct", {name: _type_of(member) for name, member in given.items()})(**given)

    @staticmethod
    def field(members: dict, methods: dict | None = None, shape=None, **options) -> "StructField":
        return _make("Struct", members, methods=methods).field(shape, **options)


def _type_of(member):
    if isinstance(member, _Value):
        return type(member)
    member = _qdc.numeric(member)
    shape, dtype = _qdc.shape_of(member), _qdc.dtype_of(member)
    return MatrixType(shape, dtype) if shape else dtype


class StructField(Template):
    def __init__(self, cls: type, fields: dict) -> None:
        self._element_class = cls
        for name, field in fields.items():
            _qdc.store_own_attribute(self, name, field)

    def _members(self) -> list:
        return [getattr(self, name) for name in self._element_class._struct_members]

    @property
    def shape(self) -> tuple:
        return self._members()[0].shape

    @property
    def keys(self) -> list:
        return list(self._element_class._struct_members)

    @property
    def grad(self) -> "StructField | None":
        return self._shadow("grad")

    @property
    def dual(self) -> "StructField | None":
        return self._shadow("dual")

    def _shadow(self, kind: str) -> "StructField | None":
        """It has only the members that are made of floats."""
        types = self._element_class._struct_members
        shadows = {name: getattr(getattr(self, name), kind) for name in types}
        shadows = {name: shadow for name, shadow in shadows.items() if shadow is not None}
        own = {name: it._element_class if isinstance(it, StructField) else types[name] for name, it in shadows.items()}
        return StructField(_make(self._element_class.__name__, own), shadows) if shadows else None

    def get_member_field(self, key: str):
        return getattr(self, key)

    def fill(self, value) -> None:
        for member in self._members():
            member.fill(value)

    def copy_from(self, other: "StructField") -> None:
        if not isinstance(other, StructField) or sorted(self._element_class._struct_members) != sorted(
            other._element_class._struct_members
        ):
            raise TypeError("`copy_from` takes a field of structs with the same members")
        for name in self._element_class._struct_members:
            getattr(self, name).copy_from(getattr(other, name))

    def _loop_space(self) -> tuple:
        return self._members()[0]._loop_space()

    def __getattr__(self, name: str):
        if name in ("from_numpy", "from_torch"):
            return getattr(self._members()[0], name)
        refuse_name(name, f".{name}")


def members_of(cls: type) -> dict:
    """The annotation of each member of a struct or a dataclass. One that is `Final` is a template."""
    if _is_struct_type(cls):
        return cls._struct_members
    return dict([(it.name, Template) if it.is_final else (it.name, it.type) for it in dataclasses.fields(cls)])
