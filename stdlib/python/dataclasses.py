"""Python's `dataclasses`.

Invariant: making an instance stores its members and reads none of them, so they may be run-time values, or values
that cannot be evaluated.
"""

import typing

import _qdc

MISSING = object()
KW_ONLY = object()


class FrozenInstanceError(AttributeError): ...


class InitVar:
    def __class_getitem__(cls, hint) -> type:
        return cls


class Field:
    """`type` is the `T` of `Final[T]`, and `is_final` then says so."""

    def __init__(
        self,
        *,
        default=MISSING,
        default_factory=MISSING,
        init: bool = True,
        repr: bool = True,
        hash: bool | None = None,
        compare: bool = True,
        metadata: dict | None = None,
        kw_only=MISSING,
    ) -> None:
        self.default = default
        self.default_factory = default_factory
        self.init, self.repr, self.compare, self.metadata, self.kw_only = init, repr, compare, metadata or {}, kw_only
        self.is_final = False
        # One item each, or none. `*` passes an item on without reading it.
        self._default = () if _is(default, MISSING) else (default,)
        self._factory = () if _is(default_factory, MISSING) else (default_factory,)

    def _initial(self) -> tuple:
        if not self._factory:
            return self._default
        return self._factory if _qdc.is_poison(*self._factory) else (self._factory[0](),)


field = Field


def _is(value, wanted) -> bool:
    return not _qdc.is_poison(value) and value is wanted


def _is_a(value, cls: type) -> bool:
    return not _qdc.is_poison(value) and isinstance(value, cls)


def dataclass(
    cls: type | None = None,
    /,
    *,
    init: bool = True,
    repr: bool = True,
    eq: bool = True,
    order: bool = False,
    unsafe_hash: bool = False,
    frozen: bool = False,
    match_args: bool = True,
    kw_only: bool = False,
    slots: bool = False,
    weakref_slot: bool = False,
):
    def decorate(cls: type) -> type:
        found = {}
        for ancestor in cls.__mro__[:0:-1]:
            found.update(getattr(ancestor, "__dataclass_fields__", {}))
        found.update(_own_fields(cls, kw_only))
        cls.__dataclass_fields__ = found
        methods = {"__init__": _initializer(cls)} if init else {}
        methods |= {"__repr__": _repr} if repr else {}
        methods |= {"__setattr__": _refuse_change} if frozen else {}
        methods |= {"__eq__": _comparison(lambda a, b: a == b)} if eq else {}
        methods |= {"_as_key": _as_key} if eq and (frozen or unsafe_hash) and "__eq__" not in vars(cls) else {}
        if order:
            methods |= {"__lt__": _comparison(lambda a, b: a < b), "__le__": _comparison(lambda a, b: a <= b)}
        for name, method in methods.items():
            if name not in vars(cls):
                setattr(cls, name, method)
        return cls

    return decorate if cls is None else decorate(cls)


def _own_fields(cls: type, kw_only: bool) -> dict:
    members, found = {}, {}
    for ancestor in cls.__mro__[-2::-1]:
        members = {**members, **_qdc.own_attributes(ancestor)}
    declared = {}
    for name, value in members.items():
        declared[name] = (value,)
    for name, hint in cls.__annotations__.items():
        qualifier = hint._name if _is_a(hint, typing._Qualifier) else None
        if _is(hint, InitVar):
            raise NotImplementedError("qdc does not support `InitVar`")
        if _is(hint, KW_ONLY):
            kw_only = True
        elif qualifier != "ClassVar":
            member = found[name] = _field_for(cls, name, *declared.get(name, ()))
            member.name, member.is_final = name, qualifier == "Final"
            (member.type,) = (hint,) if qualifier is None else hint.__args__ or (None,)
            member.kw_only = kw_only if member.kw_only is MISSING else member.kw_only
    return found


def _field_for(cls: type, name: str, value=MISSING) -> Field:
    """Leaves the class with the default, as a plain member."""
    if not _is_a(value, Field):
        return Field(default=value)
    if value._default:
        setattr(cls, name, *value._default)
    else:
        delattr(cls, name)
    return value


def _initializer(cls: type):
    members = fields(cls)
    positional = [member.name for member in members if member.init and not member.kw_only]

    def __init__(self, /, *arguments, **keywords) -> None:
        if len(arguments) > len(positional):
            raise TypeError(f"`{cls.__name__}` takes {len(positional)} arguments, but is given {len(arguments)}")
        given = {positional[position]: arguments[position : position + 1] for position in range(len(arguments))}
        for name, value in keywords.items():
            if name in given:
                raise TypeError(f"`{cls.__name__}` is given `{name}` twice")
            if name not in cls.__dataclass_fields__ or not cls.__dataclass_fields__[name].init:
                raise TypeError(f"`{cls.__name__}` has no parameter `{name}`")
            given[name] = (value,)
        store = _qdc.store_attribute if type(self).__setattr__ is _refuse_change else setattr
        for member in members:
            held = given.get(member.name) or member._initial()
            if held:
                store(self, member.name, *held)
            elif member.init:
                raise TypeError(f"`{cls.__name__}` needs an argument for `{member.name}`")
        if hasattr(cls, "__post_init__"):
            self.__post_init__()

    return __init__


def _refuse_change(self, name: str, value) -> None:
    if name in self.__dataclass_fields__ or "__dataclass_fields__" in vars(type(self)):
        raise TypeError(f"`{type(self).__name__}` is frozen, so `{name}` cannot be assigned to")
    _qdc.store_attribute(self, name, value)


def _compared(self) -> tuple:
    return tuple([getattr(self, member.name) for member in fields(self) if member.compare])


def _comparison(holds):
    return lambda self, other: holds(_compared(self), _compared(other)) if type(self) is type(other) else NotImplemented


def _as_key(self) -> tuple:
    return type(self), _compared(self), MISSING


def _repr(self) -> str:
    members = [f"{member.name}={getattr(self, member.name)!r}" for member in fields(self) if member.repr]
    return f"{type(self).__name__}({', '.join(members)})"


def is_dataclass(value) -> bool:
    return hasattr(value if isinstance(value, type) else type(value), "__dataclass_fields__")


def fields(value) -> tuple:
    return tuple(value.__dataclass_fields__.values())


def replace(instance, /, **changes):
    kept = {}
    for name, value in vars(instance).items():
        if name in instance.__dataclass_fields__ and instance.__dataclass_fields__[name].init:
            kept[name] = value
    return type(instance)(**{**kept, **changes})


def astuple(instance) -> tuple:
    return _unpacked(instance, lambda members: tuple(members.values()))


def asdict(instance) -> dict:
    return _unpacked(instance, dict)


def _unpacked(value, make):
    from copy import deepcopy

    if is_dataclass(type(value)):
        return make({member.name: _unpacked(getattr(value, member.name), make) for member in fields(value)})
    if type(value) in (list, tuple):
        return type(value)([_unpacked(item, make) for item in value])
    return {key: _unpacked(value[key], make) for key in value} if type(value) is dict else deepcopy(value)
