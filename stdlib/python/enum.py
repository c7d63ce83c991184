"""Python's `enum`, as it is in Python 3.11.

Invariant: a member whose class also derives from `int`, `float` or `str` extends its value, and so serves wherever
that value would, in kernels too.
"""

import _qdc


class auto:
    """Gets its value once the class's body has run, so `|` of it must wait too."""

    def __init__(self, *parts) -> None:
        self._parts, self.value = parts, None

    def __or__(self, other) -> "auto":
        return auto(self, other)

    __ror__ = __or__

    def _resolve(self, generate):
        if self.value is None:
            parts = [part._resolve(generate) if type(part) is auto else part for part in self._parts]
            self.value = parts[0] | parts[1] if parts else generate()
        return self.value


def _is_member(name: str, value) -> bool:
    if name.startswith("__") or (name.startswith("_") and name.endswith("_")):
        return False
    return not hasattr(type(value), "__get__") and (isinstance(value, type) or not callable(value))


class EnumType(type):
    def __new__(metaclass, name: str, bases: tuple, namespace: dict, **options) -> type:
        if any(getattr(base, "_members_", None) for base in bases):
            raise TypeError(f"`{name}` cannot extend an enumeration that has members")
        if "_ignore_" in namespace:
            raise NotImplementedError("qdc does not support `_ignore_`")
        cls = super().__new__(metaclass, name, bases, namespace, **options)
        cls.__members__, cls._members_, values = {}, [], []
        for key, value in namespace.items():
            if _is_member(key, value):
                if type(value) is auto:
                    value = value._resolve(lambda key=key: cls._generate_next_value_(key, 1, len(values), values[:]))
                values.append(value)
                cls._add(key, value)
        return cls

    def _add(cls, name: str, value) -> None:
        member = cls._make(value)
        member = cls._find(member._value_, member)
        if "_name_" not in vars(member):
            member._name_ = name
            if cls.__init__ is not object.__init__:
                member.__init__(*(value if type(value) is tuple else (value,)))
            if cls._is_canonical(member._value_):
                cls._members_.append(member)
        cls.__members__[name] = member
        setattr(cls, name, vars(Enum)[name] if name in ("name", "value") else member)

    def _make(cls, value):
        if cls.__new__ is object.__new__:
            member = object.__new__(cls)
        else:
            member = cls.__new__(cls, *(value if type(value) is tuple else (value,)))
        if "_value_" not in vars(member):
            member._value_ = value if _qdc.plain(member) is member else _qdc.plain(member)
        return member

    def _find(cls, value, default=None):
        for member in cls.__members__.values():
            if member is value or member._value_ == value:
                return member
        return default

    def __call__(cls, value, names=None, *, start: int = 1):
        if names is not None:
            return cls._from_names(value, names, start)
        _qdc.require_known(value, f"the value of a member of `{cls.__name__}`")
        member = value if type(value) is cls else cls._find(value)
        member = cls._missing_(value) if member is None else member
        if member is None:
            raise ValueError(f"`{cls.__name__}` has no member with the value {value!r}")
        return member

    def _from_names(cls, name: str, names, start: int) -> type:
        members = {}
        for item in names.replace(",", " ").split() if isinstance(names, str) else names:
            if isinstance(names, dict):
                members[item] = names[item]
            elif isinstance(item, str):
                members[item] = cls._generate_next_value_(item, start, len(members), members.values())
            else:
                members[item[0]] = item[1]
        return type(cls)(name, (cls,), members)

    def __getitem__(cls, name: str):
        return cls.__members__[name]

    def __iter__(cls) -> list:
        return cls._members_

    def __len__(cls) -> int:
        return len(cls._members_)

    def __bool__(cls) -> bool:
        return True

    def __contains__(cls, value) -> bool:
        return type(value) is cls or cls._find(value) is not None


EnumMeta = EnumType


class _MemberProperty:
    """`name` or `value`, which a member may also be called."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.key = name, f"_{name}_"

    def __get__(self, member, owner: type):
        return owner.__members__.get(self.name, self) if member is None else getattr(member, self.key)

    def __set__(self, member, value) -> None:
        raise TypeError("the name and the value of a member cannot be assigned to")


class Enum(metaclass=EnumType):
    name, value = _MemberProperty(), _MemberProperty()

    def _generate_next_value_(name: str, start: int, count: int, last_values: list):
        return max(last_values) + 1 if last_values else start

    def _is_canonical(value) -> bool:
        return True

    @classmethod
    def _missing_(cls, value):
        return None

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self._name_}: {self._value_!r}>"

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self._name_}"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


class ReprEnum(Enum):
    def __str__(self) -> str:
        return str(self._value_)

    def __format__(self, spec: str) -> str:
        return format(self._value_ if spec else str(self), spec)


class IntEnum(int, ReprEnum):
    pass


class StrEnum(str, ReprEnum):
    def _generate_next_value_(name: str, start: int, count: int, last_values: list) -> str:
        return name.lower()


def _bitwise(combine):
    def method(self, other):
        if type(other) is type(self) or (isinstance(self, int) and isinstance(other, int)):
            return type(self)(combine(self._value_, other._value_ if type(other) is type(self) else int(other)))
        return NotImplemented

    return method


# The members that stand for several flags, by class and value.
_composites = {}


class Flag(Enum):
    def _generate_next_value_(name: str, start: int, count: int, last_values: list) -> int:
        return 1 << max(last_values).bit_length() if last_values else start

    def _is_canonical(value: int) -> bool:
        return value.bit_count() == 1

    @classmethod
    def _mask(cls) -> int:
        mask = 0
        for member in cls.__members__.values():
            mask |= member._value_
        return mask

    @classmethod
    def _missing_(cls, value: int):
        if value < 0:
            raise NotImplementedError("qdc does not support negative flags")
        unnamed = value & ~cls._mask()
        if unnamed and not issubclass(cls, int):
            return None
        if (cls, value) not in _composites:
            member = cls._make(value)
            names = [flag._name_ for flag in member]
            member._name_ = "|".join(names + [str(unnamed)] * (unnamed != 0)) if names else None
            _qdc.remember(_composites, (cls, value), member)
        return _composites[cls, value]

    __or__ = __ror__ = _bitwise(lambda a, b: a | b)
    __and__ = __rand__ = _bitwise(lambda a, b: a & b)
    __xor__ = __rxor__ = _bitwise(lambda a, b: a ^ b)

    def __invert__(self) -> "Flag":
        mask = self._mask()
        if isinstance(self, int):
            mask = (1 << max(mask, self._value_).bit_length()) - 1
        return type(self)(mask & ~self._value_)

    def __bool__(self) -> bool:
        return self._value_ != 0

    def __contains__(self, other: "Flag") -> bool:
        return other._value_ & self._value_ == other._value_

    def __iter__(self) -> list:
        return [flag for flag in type(self) if flag._value_ & self._value_]

    def __len__(self) -> int:
        return self._value_.bit_count()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._value_}>" if self._name_ is None else Enum.__repr__(self)

    def __str__(self) -> str:
        return f"{type(self).__name__}({self._value_})" if self._name_ is None else Enum.__str__(self)


class IntFlag(int, ReprEnum, Flag):
    pass


def unique(cls: type) -> type:
    for name, member in cls.__members__.items():
        if name != member._name_:
            raise ValueError(f"`{name}` has the same value as `{member._name_}`")
    return cls
