"""The Python files that kernels come from.

Invariant: a function is found by the path and the count that the compiler's `definition` finds it by.
"""

import ast
import functools
import shutil
import sys
import tokenize
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from qdc.record._log import RecordingError

FunctionSyntax = ast.FunctionDef | ast.Lambda
_PROVIDED_BY_COMPILER = {"numpy", "qdc", "quadrants", *sys.stdlib_module_names} - {"__main__"}


def is_library(module_name: str | None) -> bool:
    return (module_name or "builtins").partition(".")[0] in _PROVIDED_BY_COMPILER


class Definition(NamedTuple):
    syntax: FunctionSyntax
    path: str
    nth: int
    """How many earlier ones have that path."""
    outer_names: frozenset[str]
    """Those that the functions and classes around it bind."""


class Source:
    """A module's file and its names."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names, self.name, self.file = names, names["__name__"], Path(names["__file__"])
        module = sys.modules.get(self.name)
        self.is_importable = self.name != "__main__" and module is not None and vars(module) is names
        with tokenize.open(self.file) as text:
            self._tree = ast.parse(text.read(), self.file)
        self._stores = Counter(it.id for it in ast.walk(self._tree) if _is_store(it) and isinstance(it, ast.Name))
        self._bound = bound_names(self._tree)

    @functools.cached_property
    def _definitions(self) -> list[Definition]:
        seen: Counter[str] = Counter()

        def within(node: ast.AST, prefix: str, outer: frozenset[str]) -> Iterator[Definition]:
            for child in sorted(ast.iter_child_nodes(node), key=_position):
                if not isinstance(child, FunctionSyntax | ast.ClassDef):
                    yield from within(child, prefix, outer)
                    continue
                path = prefix + getattr(child, "name", "<lambda>")
                if not isinstance(child, ast.ClassDef):
                    yield Definition(child, path, seen[path], outer)
                    seen[path] += 1
                yield from within(child, f"{path}.", outer | bound_names(child))

        return list(within(self._tree, "", frozenset()))

    def definition(self, function: FunctionType) -> Definition | None:
        code = function.__code__
        found = [
            it
            for it in self._definitions
            if _first_line(it.syntax) == code.co_firstlineno and it.path.rpartition(".")[2] == code.co_name
        ]
        if len(found) > 1:
            raise RecordingError(f"{self.file}:{code.co_firstlineno}: put each of these lambdas on a line of its own")
        return found[0] if found else None

    def defines_class(self, name: str) -> bool:
        return any(isinstance(it, ast.ClassDef) and it.name == name for it in self._tree.body)

    def assigns(self, name: str) -> bool:
        """Whether anything but a definition or an import might bind it."""
        return self._stores[name] > 0

    def mentions(self, name: str, value: Any) -> bool:
        """Whether a definition or an import of the file may be what bound `name`, or it is a submodule."""
        return name in self._bound or "*" in self._bound or getattr(value, "__name__", "") == f"{self.name}.{name}"

    def states(self, name: str, text: str) -> bool:
        """Whether the file's only word on `name` is `name = text`."""
        assignments = (it for it in self._tree.body if isinstance(it, ast.Assign | ast.AnnAssign) and it.value)
        values = [it.value for it in assignments if it.value and name in bound_names(it)]
        return self._stores[name] == 1 and [ast.unparse(it) for it in values] == [text]


def _is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _position(node: ast.AST) -> tuple[int, int]:
    placed = (it for it in ast.walk(node) if isinstance(it, ast.expr | ast.stmt))
    return next(((it.lineno, it.col_offset) for it in placed), (0, 0))


def _first_line(syntax: FunctionSyntax) -> int:
    return min(it.lineno for it in [syntax, *getattr(syntax, "decorator_list", [])])


def bound_names(node: ast.AST) -> frozenset[str]:
    """Those of the functions inside it too."""
    names = set()
    for it in ast.walk(node):
        if isinstance(it, ast.Name) and _is_store(it):
            names.add(it.id)
        elif isinstance(it, ast.arg):
            names.add(it.arg)
        elif isinstance(it, ast.alias):
            names.add((it.asname or it.name).partition(".")[0])
        elif isinstance(it, ast.FunctionDef | ast.ClassDef) and it is not node:
            names.add(it.name)
    return frozenset(names)


class Sources:
    def __init__(self) -> None:
        self._by_names: dict[int, Source] = {}
        self._by_function: dict[FunctionType, tuple[Source, Definition] | None] = {}

    def of_module(self, names: dict[str, Any]) -> Source | None:
        """`None` if the compiler has its own, or it is not written in Python."""
        if id(names) not in self._by_names:
            if is_library(names.get("__name__")) or not str(names.get("__file__")).endswith(".py"):
                return None
            self._by_names[id(names)] = Source(names)
        return self._by_names[id(names)]

    def of_function(self, function: FunctionType) -> tuple[Source, Definition] | None:
        if function not in self._by_function:
            source = self.of_module(function.__globals__)
            is_own = source is not None and Path(function.__code__.co_filename) == source.file
            definition = source.definition(function) if source and is_own else None
            self._by_function[function] = (source, definition) if source and definition else None
        return self._by_function[function]


def copy_packages(names: set[str], folder: Path) -> None:
    """Copies each file of these top-level packages that the script has imported."""
    for name, module in list(sys.modules.items()):
        file = Path(str(vars(module).get("__file__"))) if name.partition(".")[0] in names else None
        if file is not None and file.suffix == ".py":
            parts = [*name.split("."), "__init__"] if file.stem == "__init__" else name.split(".")
            copy_file(file, folder.joinpath(*parts).with_suffix(".py"))


def copy_file(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, target)
