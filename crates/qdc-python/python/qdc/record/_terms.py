"""Writes Python values as expressions of the wrapper, and declares the ones that have an identity.

Invariant: an object has one name, and a declaration uses only the names declared before it. Text from the program is
written by `repr`, or reduced to an identifier.
"""

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
import keyword
import math
import operator
import re
import sys
import typing
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import quadrants as qd

from qdc.record import _quadrants
from qdc.record._log import SOURCES
from qdc.record._sources import Definition, Source, Sources, is_library

HELPERS = (
    "as_stored", "definition", "enclose", "given", "instance", "method", "source", "state", "struct_field",
    "without_gradient",
)  # fmt: skip
LIBRARIES = {"collections": "collections", "dataclasses": "dataclasses", "enum": "enum", "functools": "functools"}
LIBRARIES |= {"math": "math", "operator": "operator", "typing": "typing", "numpy": "np", "quadrants": "qd"}
LARGEST_CONSTANT_ARRAY = 16384


class UnstatableError(Exception):
    """The wrapper cannot hold this value. That matters only if a kernel needs it."""


@functools.cache
def _library_names() -> dict[int, str]:
    spaces = {"": builtins, "math.": math, "operator.": operator, "np.": np, "qd.algorithms.": qd.algorithms}
    spaces |= {f"qd.simt.{name}.": getattr(qd.simt, name) for name in ("block", "grid", "subgroup")}
    spaces |= {"qd.simt.": qd.simt, "qd.types.": qd.types, "qd.math.": qd.math, "qd.": qd}
    public = ((prefix, name, it) for prefix, space in spaces.items() for name, it in vars(space).items())
    return {id(it): prefix + name for prefix, name, it in public if not name.startswith("_")}


def _is_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def call(function: str, *ordered: str, **named: str) -> str:
    return call_with(function, ordered, named)


def keywords(named: dict[str, str]) -> list[str]:
    return [f"{name}={it}" if _is_identifier(name) else f"**{{{name!r}: {it}}}" for name, it in named.items()]


def call_with(function: str, ordered: Iterable[str], named: dict[str, str]) -> str:
    parts = [*ordered, *keywords(named)]
    line = f"{function}({', '.join(parts)})"
    return line if len(line) <= 100 else f"{function}(\n" + "".join(f"    {it},\n" for it in parts) + ")"


def element_type(dtype: Any, shape: tuple[int, ...]) -> str:
    sizes = ", ".join(map(str, shape))
    return f"qd.types.{('vector', 'matrix')[len(shape) - 1]}({sizes}, qd.{dtype})" if shape else f"qd.{dtype}"


class Terms:
    def __init__(self, sources: Sources) -> None:
        self.imports: dict[Source, str] = {}
        self.scripts: dict[Source, str] = {}
        """The files that are not imported, each with where its copy goes."""
        self.declarations: dict[str, str] = {}
        self.exports: list[str] = []
        self.touched: dict[str, Any] = {}
        """The arrays that have been named since this was last cleared, under their names in the bundle."""
        self._sources = sources
        self._names: dict[int, tuple[Any, str]] = {}
        self._taken = {*HELPERS, *LIBRARIES.values(), *vars(builtins), *keyword.kwlist}
        self._open: set[int] = set()

    def fresh_name(self, hint: str) -> str:
        stem = re.sub(r"[^0-9A-Za-z]+", "_", hint).strip("_")
        stem = stem if stem[:1].isalpha() else f"value_{stem}".rstrip("_")
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name

    def _declare(self, value: Any, hint: str, statement: Callable[[str], str]) -> str:
        """`statement` may declare other things first."""
        if id(value) not in self._names:
            name = self.fresh_name(hint)
            self.declarations[name] = statement(name)
            self._names[id(value)] = (value, name)
        return self._names[id(value)][1]

    def of(self, value: Any, hint: str) -> str:
        """`hint` suggests a name, should the value need one."""
        if id(value) in self._open:
            raise UnstatableError
        self._open.add(id(value))
        try:
            return self._term(_quadrants.unwrapped(value), hint)
        finally:
            self._open.remove(id(value))

    def _all(self, values: Iterable[Any], hint: str) -> str:
        return ", ".join(self.of(it, f"{hint}_{position}") for position, it in enumerate(values))

    def _each(self, values: dict[str, Any], hint: str) -> dict[str, str]:
        return {name: self.of(it, f"{hint}_{name}") for name, it in values.items()}

    def _term(self, value: Any, hint: str) -> str:
        match value:
            case enum.Enum() if type(value).__members__.get(value.name) is value and _is_identifier(value.name):
                return f"{self.of(type(value), hint)}.{value.name}"
            case enum.Enum():
                return f"{self.of(type(value), hint)}({self.of(value.value, hint)})"
            case np.generic() | np.ndarray():
                return self._numpy(value)
            case None | bool():
                return repr(value)
            case int() | str():
                return repr(int(value) if isinstance(value, int) else str(value))
            case float():
                return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
            case range():
                return repr(value)
            case tuple() if hasattr(value, "_fields"):
                return f"{self.of(type(value), hint)}({self._all(value, hint)})"
            case tuple():
                return f"({self._all(value, hint)}{',' * (len(value) == 1)})"
            case list():
                return f"[{self._all(value, hint)}]"
            case set() | frozenset():
                return f"set([{', '.join(sorted(self.of(it, hint) for it in value))}])"
            case dict():
                items = (f"{self.of(key, hint)}: {self.of(it, f'{hint}_{key}')}" for key, it in value.items())
                return f"{{{', '.join(items)}}}"
            case ModuleType():
                return self._module(value)
        return self._of_quadrants(value, hint) or _library_names().get(id(value)) or self._of_program(value, hint)

    def _numpy(self, value: Any) -> str:
        if value.dtype.kind not in "biuf" or value.size > LARGEST_CONSTANT_ARRAY:
            raise UnstatableError
        dtype = "np.bool_" if value.dtype.kind == "b" else f"np.{value.dtype.name}"
        numbers = self.of(value.tolist(), "")
        return f"{dtype}({numbers})" if isinstance(value, np.generic) else f"np.array({numbers}, {dtype})"

    # Quadrants' own objects.

    def _of_quadrants(self, value: Any, hint: str) -> str | None:
        if (struct := _quadrants.struct_parts(value)) is not None:
            return self._struct(value, struct, hint)
        match value:
            case qd.Field() | qd.Ndarray():
                return self._array(value, hint)
            case qd.BufferView():
                return call("qd.BufferView", self.of(value.get_ndarray(), hint), str(value.offset), str(value.size))
            case qd.Matrix():
                return f"qd.{('Vector', 'Matrix')[value.ndim - 1]}({self.of(value.to_list(), hint)})"
            case _quadrants.MatrixType() if value.dtype is None:
                return f"qd.types.{('vector', 'matrix')[value.ndim - 1]}{value.get_shape()}"
            case _quadrants.MatrixType():
                return element_type(value.dtype, value.get_shape())
            case _quadrants.NdarrayType():
                return call("qd.types.NDArray", self.of(value.dtype, hint), repr(value.ndim))
            case _quadrants.Ndrange():
                return f"qd.ndrange({self._all(value.bounds, hint)})"
            case qd.Template():
                return "qd.template()"
        return f"qd.{value}" if isinstance(value, _quadrants.DataType) else None

    def _array(self, array: Any, hint: str) -> str:
        if (shadow := _quadrants.primal_of(array)) is not None:
            return f"{self._array(shadow[0], hint)}.{shadow[1]}"
        if not _quadrants.is_dense(array):
            raise UnstatableError
        shadows = _quadrants.shadows_of(array)

        def statement(name: str) -> str:
            self.exports.append(name)
            options = {f"needs_{kind}": "True" for kind in shadows}
            options |= {"offset": repr(offset)} if any(offset := _quadrants.offset_of(array)) else {}
            maker = "qd.field" if isinstance(array, qd.Field) else "qd.ndarray"
            element = element_type(array.dtype, _quadrants.element_shape(array))
            if array.layout is None:
                return f"{name} = {call(maker, element, repr(tuple(array.shape)), **options)}"
            options |= {"layout": repr(array.layout)} | ({"backend": "qd.Backend.FIELD"} if maker == "qd.field" else {})
            return (
                f"{name} = as_stored(qd.tensor({', '.join([element, repr(tuple(array.shape)), *keywords(options)])}))"
            )

        name = self._declare(array, hint, statement)
        self.touched |= {name: array} | {f"{name}.{kind}": getattr(array, kind) for kind in shadows}
        return name

    def _struct(self, value: Any, parts: _quadrants.StructParts, hint: str) -> str:
        members, methods = self._each(parts.members, hint), self._each(parts.methods, hint)
        if isinstance(value, qd.Struct):
            return call_with("qd.Struct", [], members)
        if isinstance(value, qd.StructField):
            ordered = [f"dict({', '.join(f'{name}={it}' for name, it in methods.items())})"] if methods else []
            return self._declare(value, hint, lambda name: f"{name} = {call_with('struct_field', ordered, members)}")
        body = [f"{name}: {it}" for name, it in members.items()] + [f"{name} = {it}" for name, it in methods.items()]
        return self._declare(value, hint, lambda name: "@qd.dataclass\n" + _class_statement(name, [], body))

    # The program's objects.

    def _module(self, module: ModuleType) -> str:
        if module.__name__ in LIBRARIES or id(module) in _library_names():
            return LIBRARIES.get(module.__name__) or _library_names()[id(module)]
        source = self._sources.of_module(vars(module))
        if source is None:
            raise UnstatableError
        return self.of_source(source)

    def of_source(self, source: Source) -> str:
        if source.is_importable:
            if source not in self.imports:
                self.imports[source] = self.fresh_name(source.name.rpartition(".")[2])
            return self.imports[source]

        def statement(name: str) -> str:
            self.scripts[source] = f"{name}.script.py"
            return f"{name} = source('{SOURCES}/{self.scripts[source]}')"

        return self._declare(source, source.file.name.partition(".")[0], statement)

    def _of_program(self, value: Any, hint: str) -> str:
        if (imported := self.home_of(value)) is not None:
            return f"{self.of_source(imported)}.{value.__name__}"
        if (method := _quadrants.method_parts(value)) is not None:
            return call("method", self.of(method[0], hint), self.of(method[1], hint))
        if (decorator := _quadrants.decorator_of(value)) is not None:
            function = self.of(_quadrants.undecorated(value), hint)
            return self._declare(value, f"{function}_{decorator}", lambda name: f"{name} = qd.{decorator}({function})")
        match value:
            case FunctionType():
                return self._function(value)
            case property(fget=getter) | functools.cached_property(func=getter):
                return f"property({self.of(getter, hint)})"
            case staticmethod() | classmethod():
                return f"{type(value).__name__}({self.of(value.__func__, hint)})"
            case functools.partial():
                ordered = [self.of(it, hint) for it in (value.func, *value.args)]
                return call_with("functools.partial", ordered, self._each(value.keywords, hint))
            case type():
                return self._class(value)
        if is_library(type(value).__module__) and type(value).__name__ != "SimpleNamespace":
            raise UnstatableError
        hint = hint if (by_class := snake_case(type(value).__name__)) in self._taken else by_class
        return self._declare(value, hint, lambda name: f"{name} = instance({self.of(type(value), hint)})")

    def home_of(self, value: Any) -> Source | None:
        """The module that gives a function, an enumeration or a dataclass by its name, once imported."""
        inner = _quadrants.undecorated(value)
        if isinstance(inner, FunctionType) and (found := self._sources.of_function(inner)) is not None:
            source, (syntax, path, _, _) = found
            is_decorated = bool(getattr(syntax, "decorator_list", None))
            is_as_written = path == inner.__name__ and is_decorated == (value is not inner)
        elif isinstance(value, enum.EnumMeta) or (isinstance(value, type) and dataclasses.is_dataclass(value)):
            module = sys.modules.get(value.__module__)
            if (home := self._sources.of_module(vars(module)) if module else None) is None:
                return None
            source, is_as_written = home, home.defines_class(value.__name__)
        else:
            return None
        return source if is_as_written and source.is_importable and source.names.get(value.__name__) is value else None

    def _function(self, function: FunctionType) -> str:
        if (found := self._sources.of_function(function)) is None:
            raise UnstatableError
        source, definition = found

        def statement(name: str) -> str:
            options = {"nth": str(definition.nth)} if definition.nth else {}
            for option, values in [("defaults", _defaults(function)), ("types", _local_types(function, definition))]:
                options |= {option: self.of(values, name)} if values else {}
            return f"{name} = {call('definition', self.of_source(source), repr(definition.path), **options)}"

        return self._declare(function, definition.path, statement)

    def _class(self, cls: type) -> str:
        """A stand-in. What the kernels read of its members is stated later, so no metaclass or constructor runs."""

        def statement(name: str) -> str:
            if isinstance(cls, enum.EnumMeta):
                kinds = (enum.IntFlag, enum.IntEnum, enum.Flag, enum.Enum)
                base = next(f"enum.{it.__name__}" for it in kinds if issubclass(cls, it))
                members: dict[str, Any] = dict(cls.__members__)
                return _class_statement(name, [base], [f"{k} = {self.of(it.value, k)}" for k, it in members.items()])
            if issubclass(cls, tuple) and hasattr(cls, "_fields"):
                return _class_statement(name, [f"collections.namedtuple({name!r}, {cls._fields!r})"], [])
            bases = [self.of(it, name) for it in cls.__bases__ if not is_library(it.__module__)]
            if not dataclasses.is_dataclass(cls):
                return _class_statement(name, bases, [])
            body = [f"{it.name}: {self._member_type(it.type)}" for it in dataclasses.fields(cls)]
            return "@dataclasses.dataclass\n" + _class_statement(name, bases, body)

        return self._declare(cls, cls.__name__, statement)

    def _member_type(self, annotation: Any) -> str:
        try:
            return "qd.template()" if typing.get_origin(annotation) is typing.Final else self.of(annotation, "Member")
        except UnstatableError:
            return "qd.template()"


def _class_statement(name: str, bases: list[str], body: list[str]) -> str:
    header = f"class {name}({', '.join(bases)}):" if bases else f"class {name}:"
    return "\n    ".join([header, *body]) if body else f"{header} ..."


def _defaults(function: FunctionType) -> dict[str, Any]:
    ordered = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(reversed(ordered), reversed(function.__defaults__ or ()), strict=False))
    return defaults | (function.__kwdefaults__ or {})


def _local_types(function: FunctionType, definition: Definition) -> dict[str, Any]:
    """All the annotations, if one uses a name of an enclosing function or class, which a closure does not keep."""
    written = filter(None, [definition.syntax.args, getattr(definition.syntax, "returns", None)])
    names = {it.id for syntax in written for it in ast.walk(syntax) if isinstance(it, ast.Name)}
    return inspect.get_annotations(function, eval_str=True) if names & definition.outer_names else {}
