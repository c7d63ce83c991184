"""Python's `collections`."""

import _qdc


class OrderedDict(dict):
    def __new__(cls, pairs=(), /, **named) -> "OrderedDict":
        return _qdc.allocate(cls, dict(pairs, **named))

    def move_to_end(self, key) -> None:
        self[key] = self.pop(key)

    def copy(self) -> "OrderedDict":
        return OrderedDict(self)

    def __eq__(self, other):
        return self.items() == other.items() if isinstance(other, OrderedDict) else NotImplemented


class defaultdict(dict):
    def __new__(cls, default_factory, pairs=(), /, **named) -> "defaultdict":
        made = _qdc.allocate(cls, dict(pairs, **named))
        made.default_factory = default_factory
        return made

    def __missing__(self, key):
        self[key] = self.default_factory()
        return self[key]

    def copy(self) -> "defaultdict":
        return defaultdict(self.default_factory, self)


class _Record(tuple):
    def __new__(cls, /, *arguments, **keywords) -> "_Record":
        rest, named = cls._fields[len(arguments) :], {**cls._field_defaults, **keywords}
        is_complete = all(name in named for name in rest) and all(name in rest for name in keywords)
        if len(arguments) > len(cls._fields) or not is_complete:
            raise TypeError(f"`{cls.__name__}` takes one argument for each of {cls._fields}")
        return _qdc.allocate(cls, arguments + tuple([named[name] for name in rest]))

    @classmethod
    def _make(cls, items) -> "_Record":
        return cls(*items)

    def _asdict(self) -> dict:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, /, **changes) -> "_Record":
        return type(self)(**{**self._asdict(), **changes})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([f'{name}={item!r}' for name, item in self._asdict().items()])})"


def _declare(cls: type, names: tuple, defaults: dict) -> type:
    cls._fields, cls._field_defaults = names, defaults
    for position, name in enumerate(names):
        setattr(cls, name, property(lambda self, position=position: self[position]))
    return cls


def namedtuple(typename: str, field_names, *, defaults=()) -> type:
    names = tuple(field_names.replace(",", " ").split() if isinstance(field_names, str) else field_names)
    defaults = tuple(defaults or ())
    last = names[len(names) - len(defaults) :]
    return _declare(type(typename, (_Record,), {}), names, dict(zip(last, defaults, strict=True)))


class NamedTuple(_Record):
    """The class that `typing` has."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "_fields"):
            names = tuple(cls.__annotations__)
            _declare(cls, names, {name: getattr(cls, name) for name in names if name in vars(cls)})
