"""Python's `argparse`, for a script that is given no arguments: every option has its default."""

from types import SimpleNamespace

from _qdc import note

SUPPRESS, OPTIONAL, ZERO_OR_MORE, ONE_OR_MORE, REMAINDER = "==SUPPRESS==", "?", "*", "+", "..."
BooleanOptionalAction = "boolean_optional"

_IMPLIED_DEFAULTS = {"store_true": False, "store_false": True, "help": SUPPRESS, "version": SUPPRESS}


class Namespace(SimpleNamespace):
    def __contains__(self, name: str) -> bool:
        return name in vars(self)


def _refuse(what: str):
    raise NotImplementedError(f"qdc does not support {what}: there is no command line while compiling")


def _is_suppressed(value) -> bool:
    return isinstance(value, str) and value == SUPPRESS


class _Argument:
    def __init__(self, names: tuple, options: dict) -> None:
        self.is_positional = not names or not names[0].startswith("-")
        self.options = options
        if "dest" in options:
            self.dest = options["dest"]
        elif self.is_positional:
            self.dest = names[0]
        else:
            spelling = ([name for name in names if name.startswith("--")] or names)[0]
            self.dest = spelling.lstrip("-").replace("-", "_")

    def value(self):
        count = self.options.get("nargs")
        if count not in ("?", "*", "...") if self.is_positional else self.options.get("required"):
            _refuse(f"the required argument `{self.dest}`")
        default = self.options.get("default", _IMPLIED_DEFAULTS.get(self.options.get("action")))
        if self.is_positional and count != "?":
            return [] if default is None or count == "..." else default
        if isinstance(default, str) and default != SUPPRESS and self.options.get("type") is not None:
            return self.options["type"](default)
        return default


class _Group:
    def __init__(self, storage: list) -> None:
        """`storage` has the parser's arguments, and the defaults that it has been given by name."""
        self._storage = storage

    def add_argument(self, *names: str, **options) -> None:
        arguments, defaults = self._storage
        argument = _Argument(names, options)
        if "default" not in options and argument.dest in defaults:
            options["default"] = defaults[argument.dest]
        arguments.append(argument)

    def add_argument_group(self, *text, **options) -> "_Group":
        return _Group(self._storage)

    def add_mutually_exclusive_group(self, *, required: bool = False) -> "_Group":
        if required:
            _refuse("a required group of arguments")
        return _Group(self._storage)

    def set_defaults(self, **given) -> None:
        arguments, defaults = self._storage
        defaults.update(given)
        for argument in arguments:
            if argument.dest in given:
                argument.options["default"] = given[argument.dest]


class ArgumentParser(_Group):
    def __init__(self, prog=None, usage=None, description=None, epilog=None, **options) -> None:
        for name in ("parents", "prefix_chars", "argument_default", "conflict_handler"):
            if name in options:
                raise NotImplementedError(f"qdc does not support the option `{name}` of an `ArgumentParser`")
        super().__init__([[], {}])

    def parse_args(self, args=None) -> Namespace:
        if args:
            raise NotImplementedError("qdc does not support parsing a list of arguments")
        arguments, defaults = self._storage
        values = {}
        for argument in arguments:
            value = argument.value()
            if not _is_suppressed(value) and (argument.is_positional or argument.dest not in values):
                values[argument.dest] = value
        if args is None:
            note("there is no command line while compiling, so every option has its default")
        return Namespace(**{**defaults, **values})

    def parse_known_args(self, args=None) -> tuple:
        return self.parse_args(args), []
