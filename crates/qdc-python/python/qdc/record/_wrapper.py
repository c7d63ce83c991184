"""Builds the wrapper: the state that each specialisation saw, and an entry for each way of launching it.

Invariant: when an entry is compiled, every name and attribute that its kernel reads holds what it held for Quadrants.
"""

import ast
import dataclasses
import textwrap
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import quadrants as qd

from qdc.record import _quadrants
from qdc.record._hooks import Launch
from qdc.record._log import FORMAT, SOURCES, WRAPPER, RecordingError
from qdc.record._reach import Closure, Read, reads
from qdc.record._sources import Source, Sources, copy_file, copy_packages
from qdc.record._terms import HELPERS, LIBRARIES, Terms, UnstatableError, call_with, snake_case


class Slot(NamedTuple):
    helper: str
    """The function that sets it."""
    holder: str
    name: str


class Parameter(NamedTuple):
    """An argument that the entry takes in turn."""

    name: str
    annotation: str


@dataclasses.dataclass
class Entry:
    name: str
    parameters: list[Parameter]
    launch: str
    state: dict[Slot, str]
    arrays: dict[str, Any]
    """Those that it may use."""
    watched: list[Read]
    """The attributes that Quadrants reads again at each launch."""

    def is_current(self) -> bool:
        return all(_is_same(vars(holder).get(name), value) for holder, name, value in self.watched)


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and isinstance(one, int | float | str) and one == other)


def _is_baked(read: Read) -> bool:
    """Whether Quadrants keeps the value that it compiled with, whatever the program assigns later."""
    if isinstance(read.holder, Source | Closure | type) or read.name not in getattr(read.holder, "__dict__", {}):
        return True
    if isinstance(value := _quadrants.unwrapped(read.value), int | float):
        return not dataclasses.is_dataclass(read.holder) and _quadrants.bakes_numbers(read.holder)
    return isinstance(value, qd.Field | qd.Matrix | str | list | tuple | dict)


class Wrapper:
    def __init__(self) -> None:
        self._sources = Sources()
        self._terms = Terms(self._sources)
        self._entries: defaultdict[Any, list[Entry]] = defaultdict(list)
        self._baked: dict[Any, tuple[dict[Slot, str], dict[str, Any]]] = {}
        self._packages: set[str] = set()
        self._settings: dict[str, str] = {}

    def __len__(self) -> int:
        return sum(map(len, self._entries.values()))

    def entry_for(self, launch: Launch, parameters: dict[int, Parameter]) -> Entry:
        """`parameters` has the positions of the arguments that are no part of the entry."""
        self._terms.touched = {}
        arguments = [
            parameters[position].name if position in parameters else self._argument(launch, position)
            for position in range(len(launch.arguments))
        ]
        declared = list(dict.fromkeys(parameters.values()))
        entries = self._entries[launch.specialisation, *arguments, *declared]
        entry = next((it for it in reversed(entries) if it.is_current()), None)
        if entry is None:
            entry = self._new_entry(launch, declared, arguments, parameters)
            entries.append(entry)
        return entry

    def _argument(self, launch: Launch, position: int) -> str:
        name, value = launch.parameters[position][0], launch.arguments[position]
        try:
            return self._terms.of(value, snake_case(type(value).__name__) if name == "self" else name)
        except UnstatableError:
            kernel, kind = launch.kernel.__qualname__, type(value).__name__
            raise RecordingError(f"`{kernel}` cannot be recorded: a wrapper cannot state `{name}`, a {kind}") from None

    def _new_entry(
        self, launch: Launch, declared: list[Parameter], arguments: list[str], passed: dict[int, Parameter]
    ) -> Entry:
        self._note_settings()
        try:
            kernel = self._terms.of(launch.kernel, "") + ".grad" * launch.is_adjoint
        except UnstatableError:
            raise RecordingError(f"`{launch.kernel.__qualname__}` cannot be recorded: it is in no .py file") from None
        fixed = [None if position in passed else it for position, it in enumerate(launch.arguments)]
        found, sources = reads(self._sources, launch.kernel, fixed, launch.properties)
        sources += [it.holder for it in found if isinstance(it.holder, Source)]
        self._packages |= {it.name.partition(".")[0] for it in sources if it.is_importable}

        given, self._terms.touched = self._terms.touched, {}
        baked = self._state([it for it in found if _is_baked(it)]), self._terms.touched
        first_state, first_arrays = self._baked.setdefault(launch.specialisation, baked)
        self._terms.touched = given | baked[1] | first_arrays
        watched = [it for it in found if not _is_baked(it)]
        state = baked[0] | first_state | self._state(watched)
        name = self._terms.fresh_name(
            f"launch_{launch.kernel.__qualname__}{'_grad' * launch.is_adjoint}".replace("<locals>", "")
        )
        return Entry(name, declared, call_with(kernel, arguments, {}), state, self._terms.touched, watched)

    def _note_settings(self) -> None:
        settings = {name: self._terms.of(it, name) for name, it in _quadrants.settings().items()}
        if self._settings not in ({}, settings):
            raise RecordingError("a script cannot be recorded if it calls `qd.init` again with other types or options")
        self._settings = settings

    def _state(self, found: list[Read]) -> dict[Slot, str]:
        state = {}
        for holder, name, value in found:
            try:
                if isinstance(holder, Source):
                    if not self._is_as_written(holder, name, value):
                        term = self._terms.of(value, name)
                        state[Slot("state", self._terms.of_source(holder), name)] = term
                elif isinstance(holder, Closure):
                    state[Slot("enclose", self._terms.of(holder.function, ""), name)] = self._terms.of(value, name)
                elif not isinstance(holder, type) or self._terms.home_of(holder) is None:
                    owner = self._terms.of(holder, snake_case(type(holder).__name__))
                    state[Slot("state", owner, name)] = self._terms.of(value, f"{owner}_{name}")
            except UnstatableError:
                continue
        return state

    def _is_as_written(self, source: Source, name: str, value: Any) -> bool:
        """Whether importing the module is sure to give the name this value."""
        if not source.is_importable:
            return False
        if isinstance(value, ModuleType) or self._terms.home_of(value) is not None:
            return not source.assigns(name) and source.mentions(name, value)
        return type(value) in (bool, int, float, str) and source.states(name, repr(value))

    def write(self, folder: Path, script: str) -> None:
        terms, entries = self._terms, [it for group in self._entries.values() for it in group]
        values: defaultdict[Slot, set[str]] = defaultdict(set)
        for entry in entries:
            for slot, term in entry.state.items():
                values[slot].add(term)
        constant = {slot: next(iter(its)) for slot, its in values.items() if len(its) == 1}

        # A module's plain values go in at once, since those imported after it may read them as they run.
        imports = []
        for source in sorted(terms.imports, key=lambda it: (it.name.count("."), it.name)):
            alias = terms.imports[source]
            plain = {slot: it for slot, it in constant.items() if slot.holder == alias and _is_plain(it)}
            constant = {slot: it for slot, it in constant.items() if slot not in plain}
            imports += [_import(source.name, alias), *_assignments(plain)]
        exports = [*terms.exports, *(it.name for it in entries)]
        sections = [
            call_with("qd.init", [], self._settings),
            "\n".join(imports),
            "\n".join(terms.declarations.values()),
            "\n".join(_assignments(constant)),
            *(_routine(it, {slot: term for slot, term in it.state.items() if len(values[slot]) > 1}) for it in entries),
            "__all__ = [\n" + textwrap.indent(textwrap.fill(", ".join(map(repr, exports)), 116), "    ") + "\n]",
        ]
        body = "\n\n".join(filter(None, sections))
        (folder / WRAPPER).write_text(f"{_heading(script, body)}\n\n{body}\n", encoding="utf-8")
        copy_packages(self._packages | {it.name.partition(".")[0] for it in terms.imports}, folder / SOURCES)
        for source, name in terms.scripts.items():
            copy_file(source.file, folder / SOURCES / name)


def _heading(script: str, body: str) -> str:
    used = _names_in(body)
    lines = [f"# What the kernels of {script!r} read, and how it launched them. This is recording format {FORMAT}."]
    lines += [_import(module, alias) for module, alias in LIBRARIES.items() if alias in used]
    helpers = [it for it in HELPERS if it in used]
    return "\n".join(lines + [f"from qdc.recorded import {', '.join(helpers)}"] * bool(helpers))


def _names_in(code: str) -> set[str]:
    return {it.id for it in ast.walk(ast.parse(code)) if isinstance(it, ast.Name)}


def _import(module: str, alias: str) -> str:
    return f"import {module}" if module == alias else f"import {module} as {alias}"


def _is_plain(term: str) -> bool:
    return _names_in(term) <= {"qd", "np", "float"}


def _assignments(state: dict[Slot, str]) -> list[str]:
    grouped: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for (helper, holder, name), term in state.items():
        grouped[helper, holder][name] = term
    return [call_with(helper, [holder], named) for (helper, holder), named in grouped.items()]


def _routine(entry: Entry, varying: dict[Slot, str]) -> str:
    parameters = [f"{name}: {annotation}" for name, annotation in entry.parameters]
    lines = [f"@given(lambda: {it})" for it in _assignments(varying)]
    lines += ["@without_gradient"] * any(name.endswith(".grad") for name in entry.arrays)
    lines += [f"def {call_with(entry.name, parameters, {})}:", textwrap.indent(f"return {entry.launch}", "    ")]
    return "\n".join(lines)
