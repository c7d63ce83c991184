"""The names of `typing` that a module needs in order to run. Only `ClassVar`, `Final` and `NamedTuple` do anything."""

from collections import NamedTuple as NamedTuple

TYPE_CHECKING = False


class _Hint:
    def __getitem__(self, arguments) -> "_Hint":
        return self

    def __or__(self, other) -> "_Hint":
        return self

    __ror__ = __or__


class _Qualifier:
    """`ClassVar` or `Final`, which `dataclasses` looks for."""

    def __init__(self, name: str, *arguments) -> None:
        self._name, self.__args__ = name, arguments

    def __getitem__(self, argument) -> "_Qualifier":
        return _Qualifier(self._name, argument)


class Annotated:
    def __class_getitem__(cls, arguments: tuple):
        return arguments[0]


class Generic:
    def __class_getitem__(cls, arguments) -> type:
        return cls


class Protocol(Generic):
    pass


def TypeVar(name: str, *constraints, **options) -> _Hint:
    return _Hint()


def NewType(name: str, base):
    return lambda value: value


ClassVar, Final = _Qualifier("ClassVar"), _Qualifier("Final")
Any = Callable = Iterable = Iterator = Literal = Mapping = NoReturn = Optional = Self = Sequence = _Hint()
Set = Type = TypeAlias = Union = _Hint()
Dict, List, Tuple = dict, list, tuple


def cast(hint, value):
    return value


def final(definition):
    return definition


no_type_check = overload = override = final
