"""Finds the Python state that a kernel's source may read, by following the objects that flow through it.

A scene's objects lead to meshes, windows and loggers, so a wrapper cannot state them all. The analysis ignores order,
branches and subscripts: a variable holds every object that it is ever given, and a container stands for its items. So
it also covers the branches that `qd.static` cuts, and the wrapper's settings can be edited. A property that Quadrants
ran is taken at its value, since host code often computes those with libraries that the compiler does not have.

Invariant: it runs none of the program's functions, but for a `__getattr__` or a descriptor that is not a property.
"""

import ast
import enum
import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from qdc.record import _quadrants
from qdc.record._hooks import Properties
from qdc.record._sources import Definition, Source, Sources, bound_names, is_library

Objects = dict[int, Any]
"""By identity, since a program's objects need not be hashable."""

_ABSENT = object()


class Closure(NamedTuple):
    function: FunctionType


class Read(NamedTuple):
    holder: Any
    """A `Source`, a `Closure`, a class or an instance."""
    name: str
    value: Any


@dataclass(eq=False)
class _Call:
    """Stands for every call of one function."""

    function: FunctionType
    source: Source
    definition: Definition
    local_names: frozenset[str]
    variables: defaultdict[str, Objects] = field(default_factory=lambda: defaultdict(dict))
    results: Objects = field(default_factory=dict)
    callers: dict["_Call", None] = field(default_factory=dict)


def reads(
    sources: Sources, kernel: Any, arguments: Iterable[Any], properties: Properties
) -> tuple[list[Read], list[Source]]:
    """Also gives the sources of the functions that the kernel may call."""
    analysis = _Analysis(sources, properties)
    analysis.invoke(kernel, [analysis.objects(it) for it in arguments], {}, None)
    analysis.settle()
    return list(analysis.reads.values()), [call.source for call in analysis.calls.values()]


def _union(parts: Iterable[Objects]) -> Objects:
    return {key: it for part in parts for key, it in part.items()}


class _Analysis:
    def __init__(self, sources: Sources, properties: Properties) -> None:
        self.reads: dict[tuple[int, str], Read] = {}
        self.calls: dict[FunctionType, _Call] = {}
        self._sources, self._properties = sources, properties
        self._stale: dict[_Call, None] = {}
        self._flattened: dict[int, tuple[Any, Objects]] = {}
        self._methods: dict[tuple[int, int], MethodType] = {}

    def settle(self) -> None:
        while self._stale:
            call = next(iter(self._stale))
            del self._stale[call]
            syntax = call.definition.syntax
            if isinstance(syntax, ast.Lambda):
                self._give(call, self._evaluate(syntax.body, call))
            else:
                for statement in syntax.body:
                    self._evaluate(statement, call)

    def objects(self, value: Any) -> Objects:
        """What `value` is or contains, as far as that has attributes to follow or code to run."""
        if id(value) not in self._flattened:
            self._flattened[id(value)] = (value, {})
            self._flattened[id(value)] = (value, self._flatten(value))
        return self._flattened[id(value)][1]

    def _flatten(self, value: Any) -> Objects:
        if isinstance(value, dict):
            return _union(map(self.objects, [*value, *value.values()]))
        if isinstance(value, list | tuple | set | frozenset):
            named = {id(value): value} if hasattr(value, "_fields") else {}
            return _union([named, *map(self.objects, value)])
        if (struct := _quadrants.struct_parts(value)) is not None:
            # These are called on values that exist only in a kernel, where nothing is followed.
            for method in struct.methods.values():
                self.invoke(method, [], {}, None)
            return _union(map(self.objects, struct.members.values()))
        is_inert = isinstance(value, int | float | str | enum.Enum | enum.EnumMeta) or _quadrants.is_data(value)
        return {} if value is None or is_inert else {id(value): value}

    def _read(self, holder: Any, name: str, value: Any) -> Objects:
        key = id(holder.function if isinstance(holder, Closure) else holder), name
        return self.objects(self.reads.setdefault(key, Read(holder, name, value)).value)

    def _assign(self, call: _Call, name: str, objects: Objects) -> None:
        if not objects.keys() <= call.variables[name].keys():
            call.variables[name] |= objects
            self._stale[call] = None

    def _give(self, call: _Call, objects: Objects) -> None:
        if not objects.keys() <= call.results.keys():
            call.results |= objects
            self._stale |= call.callers

    # Calls.

    def invoke(self, callee: Any, ordered: list[Objects], named: dict[str, Objects], caller: _Call | None) -> Objects:
        if (method := _quadrants.method_parts(callee)) is not None:
            return self.invoke(method[0], [self.objects(method[1]), *ordered], named, caller)
        if isinstance(callee, functools.partial):
            keywords = {name: self.objects(it) for name, it in callee.keywords.items()}
            return self.invoke(callee.func, [*map(self.objects, callee.args), *ordered], keywords | named, caller)
        function = _quadrants.undecorated(callee)
        if isinstance(function, FunctionType):
            call = self._call_of(function)
            return {} if call is None else self._enter(call, ordered, named, caller)
        if isinstance(callee, type):
            # The class stands for the instances that a kernel makes.
            self._special(callee, "__init__", [self.objects(callee), *ordered], named, caller)
            return _union([self.objects(callee), *ordered, *named.values()])
        return self._special(callee, "__call__", ordered, named, caller)

    def _special(
        self, receiver: Any, name: str, ordered: list[Objects], named: dict[str, Objects], caller: _Call | None
    ) -> Objects:
        cls = receiver if isinstance(receiver, type) else type(receiver)
        if not any(name in vars(it) for it in _own_lineage(cls)):
            return {}
        return _union(
            self.invoke(it, ordered, named, caller) for it in self._attribute(receiver, name, caller).values()
        )

    def _call_of(self, function: FunctionType) -> _Call | None:
        if function not in self.calls:
            if (found := self._sources.of_function(function)) is None:
                return None
            source, definition = found
            local_names = bound_names(definition.syntax) - set(function.__code__.co_freevars)
            self.calls[function] = call = _Call(function, source, definition, local_names)
            self._stale[call] = None
            for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
                if parameter.default is not parameter.empty:
                    self._assign(call, name, self.objects(parameter.default))
            around = _Call(function, source, definition, definition.outer_names)
            for part in _header(definition):
                self._evaluate(part, around)
        return self.calls[function]

    def _enter(self, call: _Call, ordered: list[Objects], named: dict[str, Objects], caller: _Call | None) -> Objects:
        parameters = call.definition.syntax.args
        for parameter, objects in zip([*parameters.posonlyargs, *parameters.args], ordered, strict=False):
            self._assign(call, parameter.arg, objects)
        for name, objects in named.items():
            for parameter in [*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs]:
                if name in (parameter.arg, "*"):
                    self._assign(call, parameter.arg, objects)
        for rest in filter(None, [parameters.vararg, parameters.kwarg]):
            self._assign(call, rest.arg, _union([*ordered, *named.values()]))
        if caller is not None:
            call.callers[caller] = None
        return call.results

    def _evaluate_call(self, node: ast.Call, call: _Call) -> Objects:
        ordered = [self._evaluate(it, call) for it in node.args]
        # Any parameter may get what is unpacked, or what follows it.
        unpacked = next((at for at, it in enumerate(node.args) if isinstance(it, ast.Starred)), len(ordered))
        named = {"*": _union(ordered[unpacked:])}
        for keyword in node.keywords:
            name = keyword.arg or "*"
            named[name] = named.get(name, {}) | self._evaluate(keyword.value, call)
        if isinstance(node.func, ast.Name) and node.func.id in ("getattr", "hasattr") and len(ordered) > 1:
            name_syntax = node.args[1]
            found = [
                self._attribute(it, name, call)
                for it in ordered[0].values()
                for name in ([str(name_syntax.value)] if isinstance(name_syntax, ast.Constant) else _own_names(it))
            ]
            return _union([*found, *ordered[2:]])
        callees = self._evaluate(node.func, call)
        if callees:
            return _union([self.invoke(it, ordered[:unpacked], named, call) for it in callees.values()])
        # A built-in, or a method of a container. It may give back what it is given, and call that.
        given = _union([*ordered, *named.values()])
        results = [given]
        for it in given.values():
            if isinstance(node.func, ast.Name) and node.func.id in ("len", "bool"):
                self._special(it, f"__{node.func.id}__", [], {}, call)
            elif _quadrants.method_parts(it) or isinstance(_quadrants.undecorated(it), FunctionType):
                results.append(self.invoke(it, [], {}, call))
        if isinstance(node.func, ast.Attribute):
            if isinstance(node.func.value, ast.Name) and node.func.attr in ("append", "extend", "insert", "update"):
                self._assign(call, node.func.value.id, given)
            results.append(self._evaluate(node.func.value, call))
        return _union(results)

    # Attributes.

    def _attribute(self, holder: Any, name: str, caller: _Call | None) -> Objects:
        if isinstance(holder, ModuleType):
            source = self._sources.of_module(vars(holder))
            value = _try_attribute(holder, name) if source else _ABSENT
            return {} if value is _ABSENT else self._read(source, name, value)
        if isinstance(holder, tuple):
            return self.objects(getattr(holder, name, None))
        if (id(holder), name) in self._properties:
            return self._read(holder, name, self._properties[id(holder), name][1])
        cls = holder if isinstance(holder, type) else type(holder)
        owner = next((it for it in _own_lineage(cls) if name in vars(it)), None)
        member = vars(owner)[name] if owner else _ABSENT
        own = _ABSENT if holder is cls else getattr(holder, "__dict__", {}).get(name, _ABSENT)
        if own is not _ABSENT and not isinstance(member, property) and not _is_cached_method(own, member, holder):
            return self._read(holder, name, own)
        if owner is not None and (found := self._member(owner, name, holder, caller)) is not None:
            return found
        value = _ABSENT if holder is cls or name.startswith("__") else _try_attribute(holder, name)
        return {} if value is _ABSENT or inspect.isbuiltin(value) else self._read(holder, name, value)

    def _member(self, owner: type, name: str, receiver: Any, caller: _Call | None) -> Objects | None:
        """`None` for a kind of descriptor that only running it can explain."""
        member = vars(owner)[name]
        getter = member.fget if isinstance(member, property) else None
        getter = member.func if isinstance(member, functools.cached_property) else getter
        is_function = isinstance(_quadrants.undecorated(member), FunctionType)
        if hasattr(member, "__get__") and not (getter or is_function or isinstance(member, staticmethod | classmethod)):
            return None
        found = self._read(owner, name, member)
        if getter is not None:
            return self.invoke(getter, [self.objects(receiver)], {}, caller)
        if isinstance(member, staticmethod):
            return self.objects(member.__func__)
        if isinstance(member, classmethod):
            return self._bind(member.__func__, receiver if isinstance(receiver, type) else type(receiver))
        if is_function:
            return self._bind(member, receiver) | (found if isinstance(receiver, type) else {})
        return found

    def _bind(self, function: Any, receiver: Any) -> Objects:
        return self.objects(self._methods.setdefault((id(function), id(receiver)), MethodType(function, receiver)))

    def _inherited(self, name: str, call: _Call) -> Objects:
        """`super().name`, as any base might give it."""
        self._variable("__class__", call)
        receivers = [it for first in call.definition.syntax.args.args[:1] for it in call.variables[first.arg].values()]
        members = [
            self._member(owner, name, receiver, call)
            for receiver in receivers
            for owner in _own_lineage(receiver if isinstance(receiver, type) else type(receiver))
            if name in vars(owner)
        ]
        return _union(filter(None, members))

    # Syntax.

    def _variable(self, name: str, call: _Call) -> Objects:
        function = call.function
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            value = _try_attribute(cell, "cell_contents")
            return {} if value is _ABSENT else self._read(Closure(function), name, value)
        # A kernel's variable lasts only for its block, so a global of that name may be meant too.
        outer = self._read(call.source, name, call.source.names[name]) if name in call.source.names else {}
        return outer | call.variables[name] if name in call.local_names else outer

    def _evaluate(self, node: ast.AST, call: _Call) -> Objects:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return self._variable(name, call)
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
                return self._inherited(name, call)
            case ast.Attribute(value=value, attr=name):
                return _union([self._attribute(it, name, call) for it in self._evaluate(value, call).values()])
            case ast.Call():
                return self._evaluate_call(node, call)
            case ast.Subscript(value=value, slice=index):
                holders, indices = self._evaluate(value, call), self._evaluate(index, call)
                return _union(
                    [holders, *(self._special(it, "__getitem__", [indices], {}, call) for it in holders.values())]
                )
            case ast.Return(value=ast.expr() as value) | ast.Yield(value=ast.expr() as value):
                self._give(call, self._evaluate(value, call))
            case ast.Assign(targets=targets, value=value):
                self._store(targets, self._evaluate(value, call), call)
            case ast.NamedExpr(target=target, value=value) | ast.comprehension(target=target, iter=value):
                self._store([target], self._evaluate(value, call), call)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.For(target=target, iter=value):
                self._store([target], self._evaluate(value, call), call)
            case ast.ImportFrom(module=str(path), names=aliases, level=0) if path in sys.modules:
                for alias in aliases:
                    self._assign(call, alias.asname or alias.name, self._attribute(sys.modules[path], alias.name, call))
            case ast.Import(names=aliases):
                for alias in aliases:
                    path = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._assign(call, alias.asname or path, self.objects(sys.modules.get(path)))
        done = getattr(node, "value", None) if isinstance(node, ast.Return | ast.Assign) else None
        return _union([self._evaluate(it, call) for it in ast.iter_child_nodes(node) if it is not done])

    def _store(self, targets: list[ast.expr], objects: Objects, call: _Call) -> None:
        for name in (name for target in targets if objects for name in bound_names(target)):
            self._assign(call, name, objects)


def _header(definition: Definition) -> Iterator[ast.AST]:
    """What the compiler evaluates of a `def` besides its body. It decorates only those that it imports."""
    yield definition.syntax.args
    if isinstance(definition.syntax, ast.FunctionDef) and definition.syntax.returns is not None:
        yield definition.syntax.returns


def _own_lineage(cls: type) -> list[type]:
    return [it for it in cls.__mro__ if not is_library(it.__module__)]


def _own_names(holder: Any) -> list[str]:
    return [name for name in getattr(holder, "__dict__", {}) if not name.startswith("__")]


def _is_cached_method(own: Any, member: Any, holder: Any) -> bool:
    """Quadrants leaves a bound kernel or func in the object that it was looked up on."""
    parts = _quadrants.method_parts(own)
    return parts is not None and parts[0] is member and parts[1] is holder


def _try_attribute(holder: Any, name: str) -> Any:
    """The analysis reads more than the kernel will, so a failure here says nothing about the program."""
    try:
        return getattr(holder, name)
    except Exception:
        return _ABSENT
