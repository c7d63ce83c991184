"""Writes random programs that have one right answer, to the bit: a routine, `main`, and the kernels that it launches.

Indices stay in bounds, loops end, and floats are clamped before they become integers. In a parallel loop, each piece
of memory has one *role*: it is only read, or each iteration keeps to elements of its own, or it is only updated by
one commutative atomic. A serial loop has roles too, so that it often could be parallel, but may stray from them.
Whatever the default floating-point mode may contract or regroup is made of small whole numbers, and so is exact.
"""

import re
from dataclasses import dataclass, field

import numpy as np
from choices import part
from differential import ENTRY, Program

INTS = ["i32", "i32", "i32", "i8", "u8", "i16", "u16", "u32", "i64", "u64"]
FLOATS = ["f32", "f32", "f32", "f64", "f16"]
# Rows that are shorter than a vector, that leave a remainder, and that fill several of the widest.
SHAPES = [(1, 3), (3, 1), (2, 5), (3, 3), (2, 8), (4, 4), (1, 11), (1, 19)] * 3
SHAPES += [(3, 11), (2, 19), (1, 32), (1, 37), (1, 70), (1, 131)]
# A serial loop with fewer than 32 iterations stays serial.
SIMULATOR_SHAPES = [(1, 35), (1, 35), (2, 35), (4, 11), (6, 6), (33, 1)]
WIDTHS = [0, 0, 0, 0, 2, 3, 4, 6, 9]
# Where an array is kept. The host cannot see the last two.
HOMES = ["argument", "argument", "argument", "field", "field", "ndarray", "ndarray", "private", "made"]
UPDATES = {"add": "+=", "sub": "-=", "min": None, "max": None, "and": "&=", "or": "|=", "xor": "^=", "mul": "*="}
INT_FORMS = [
    *(f"X {op} X" for op in ["+", "+", "-", "*", "&", "|", "^", "//", "%"]),
    *["-X", "~X", "qd.abs(X)", "qd.min(X, X)", "qd.max(X, X)", "X << (X & T(7))", "X >> (X & T(7))", "X ** 3"],
    *["qd.raw_div(X, X)", "qd.raw_mod(X, X)", "qd.raw_div(X, K)", "qd.raw_mod(X, K)", "X // K", "X % K", "X * K + K"],
    *["X if C else X", "C", "qd.select(C, X, X)"],
]
# Adding zero hides which of two zeros `min` and `max` give.
FLOAT_FORMS = [
    *["X + X", "X - X", "-X", "W * W + X", "X - W * W", "X / T(3)", "X / T(4) / T(3)", "X if C else X"],
    *["qd.sqrt(qd.abs(X))", "qd.floor(X)", "qd.ceil(X)", "qd.round(X)", "qd.min(X, X) + T(0)", "qd.max(X, X) + T(0)"],
]
STRICT_FORMS = ["X * X", "X * X + X"]


def dtype(name):
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def element_type(ty, width):
    return f"qd.types.vector({width}, qd.{ty})" if width else f"qd.{ty}"


def mentions(text, name):
    return re.search(rf"\b{name}\b", text) is not None


@dataclass(eq=False)
class Memory:
    """A variable, or arrays of one type, any of which may be the same array."""

    names: list
    ty: str
    width: int = 0
    # The loop index that suits each axis. A variable has none, and an array of one element has "".
    axes: str | None = None
    # Floats that are only ever given small whole numbers, so that they sum alike in any order.
    is_whole: bool = False
    is_constant: bool = False
    home: str = ""

    def updates(self):
        return list(UPDATES)[: 4 if self.ty in FLOATS else None]


@dataclass
class Loop:
    """A loop at the top of a kernel. The statements between those have one with no roles."""

    # For each name: "read", an atomic, or the subscript of each axis that tells iterations apart.
    roles: dict = field(default_factory=dict)
    has_margin: bool = False
    # One access in this many ignores its role. At zero none does.
    strays: int = 0


class Writer:
    def __init__(self, choices, wide):
        self.choices, self.pick, self.one_in = choices, choices.pick, choices.one_in
        self.types = [ty for ty in INTS + FLOATS if wide or ty != "f64"]
        # `+=` on an element is an atomic too.
        self.stored = [ty for ty in self.types if wide or "64" not in ty]
        self.floats = self.pick(["fast", "strict"])
        # Its arrays are all the module's, and most of its loops are serial and could be parallel.
        self.is_simulator = self.one_in(4)
        self.extents = dict(zip("ij", self.pick(SIMULATOR_SHAPES if self.is_simulator else SHAPES), strict=True))
        self.usual = self.pick(self.stored)
        # With few arrays, accesses often meet.
        self.arrays = [self.array(name) for name in self.pick(["a", "ab", "ab", "abc", "abc", "abcde"])]
        self.lines, self.names, self.scope, self.loop = [], 0, [], Loop()
        self.last_range, self.may_call, self.is_nested = None, False, False

    @part
    def array(self, name):
        ty = self.pick(self.stored) if self.one_in(2) else self.usual
        axes = "ij" if name == "a" else self.pick(["ij", "ij", "ij", "j", "j", ""])
        names = [name, f"{name}2"] if self.one_in(2) else [name]
        home = self.pick([it for it in HOMES if not self.is_simulator or it not in ("argument", "made")])
        return Memory(names, ty, self.pick(WIDTHS), axes, self.is_whole(ty), home=home)

    def is_whole(self, ty):
        return self.one_in(2) and ty in ("f32", "f64")

    def shape(self, array):
        return tuple(self.extents[axis] for axis in array.axes)

    def emit(self, depth, line):
        self.lines.append("    " * depth + line)

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    # The module

    def program(self):
        funcs = self.func()
        kernels = [self.kernel(f"step{position}") for position in self.choices.several("kernel", 1, 2)]
        calls = [line for _, name, params, returns in kernels for line in self.calls(name, params, returns)]
        if calls and self.one_in(6):
            calls = ["for _ in range(n % 3):", *(f"    {line}" for line in calls)]
        texts = [text for text, *_ in kernels]
        used = [(name, it) for it in self.arrays for name in it.names if mentions("\n".join(texts + calls), name)]

        fields, params, made, exports = [], [], [], [ENTRY]
        for name, array in used:
            element, shape = element_type(array.ty, array.width), self.shape(array)
            if array.home == "argument":
                params.append(f"{name}: qd.types.NDArray[{element}, {len(shape)}]")
            elif array.home == "made":
                made.append(f"{name} = qd.ndarray({element}, {shape})")
            else:
                fields.append(f"{name} = qd.{'ndarray' if array.home == 'ndarray' else 'field'}({element}, {shape})")
                exports += [name] * (array.home != "private")
        main = [f"def {ENTRY}({', '.join([*params, 'n: int'])}) -> int:", *made, *calls, "return n"]
        head = "\n".join(["import quadrants as qd", "", *fields, f"__all__ = {exports}"])
        funcs = [funcs] * mentions("\n".join(texts), "func")
        source = "\n\n\n".join([head, *funcs, *texts, "\n    ".join(main)]) + "\n"
        return Program(source, self.arguments(used), self.floats)

    @part
    def arguments(self, used):
        seed, arguments = self.pick(range(1000)), {"n": self.pick(range(6))}
        shared = [array for array in self.arrays if self.one_in(2) and array.home == "argument"]
        for name, array in used:
            if array in shared and array.names[0] in arguments:
                arguments[name] = arguments[array.names[0]]
            elif array.home not in ("private", "made"):
                shape = self.shape(array) + (array.width,) * (array.width > 0)
                arguments[name] = contents(np.random.default_rng([seed, *name.encode()]), array, shape)
        return arguments

    @part
    def calls(self, kernel, params, returns):
        """Each parameter gets any array of its memory, so two may get the same, and one may get each in turn."""
        lines = []
        for _ in range(1 + self.one_in(4)):
            passed = []
            for name, array in params:
                options = [name, name, *array.names]
                if len(array.names) > 1 and array.home not in ("field", "private"):
                    options.append(f"{array.names[0]} if n % 2 else {array.names[1]}")
                passed.append(self.pick(options + [name] * 12 * self.is_simulator))
            call = f"{kernel}({', '.join([*passed, 'n'])})"
            lines.append(f"n = (n + {call}) % 251" if returns else call)
        return lines

    @part
    def func(self):
        """One that returns early."""
        self.lines, self.scope = [], [Memory([name], "i32", is_constant=True) for name in "ijn"]
        self.emit(0, "@qd.real_func\ndef func(i: qd.i32, j: qd.i32, n: qd.i32) -> qd.i32:")
        for _ in self.choices.several("exit", 1, 2):
            self.emit(1, f"if {self.condition(0)}:\n        return {self.value('i32', 1)}")
        self.emit(1, f"return {self.value('i32', 1)}")
        self.may_call = True
        return "\n".join(self.lines)

    def kernel(self, name):
        ty = self.pick(self.stored)
        variables = [Memory(["total"], "i32"), Memory(["carried"], ty, is_whole=self.is_whole(ty))]
        is_named = {
            it: self.one_in(3) and array.home in ("field", "private") for array in self.arrays for it in array.names
        }
        returns = self.one_in(3)
        self.lines, self.shared = [], [*self.arrays, *variables]
        outer = [Memory(["n"], "i32", is_constant=True), *self.shared]
        for _ in self.choices.several("top", 1, 2 + self.one_in(3)):
            self.scope, self.loop = list(outer), Loop()
            if self.one_in(6):
                self.statement(1, False)
            else:
                self.top_loop()
        if returns:
            self.emit(1, f"return total + {convert('carried', ty, 'i32')}")
        body = "\n".join(self.lines) or "    pass"
        starts = [f"    {it.names[0]} = qd.{it.ty}(1)" for it in variables if mentions(body, it.names[0])]
        params = [(it, array) for array in self.arrays for it in array.names if mentions(body, it) and not is_named[it]]
        declared = ", ".join([*(f"{it}: {annotation(array)}" for it, array in params), "n: qd.i32"])
        text = "\n".join(["@qd.kernel", f"def {name}({declared}){' -> qd.i32' * returns}:", *starts, body])
        return text, name, params, returns

    # Loops at the top of a kernel

    @part
    def top_loop(self):
        is_serial, axes, has_margin = self.one_in(2), self.pick(["j", "j", "ij", "ij", "ij", "ji", "i"]), self.one_in(2)
        is_serial |= self.is_simulator and self.one_in(2)
        # Loops fuse only if they have one range.
        if self.pick([False, True, True]) and self.last_range:
            is_serial, axes, has_margin = self.last_range
        self.last_range = is_serial, axes, has_margin
        self.loop = Loop({}, has_margin and self.extents["j"] > 2, strays=self.pick([0, 0, 4, 12]) * is_serial)
        # A serial loop's iterations may be independent along only one of its axes.
        apart = self.pick([axes, axes, axes[0], axes[-1]] if is_serial else [axes])
        for memory in self.shared:
            role, other = self.role(memory, apart), self.role(memory, apart)
            self.loop.roles |= dict.fromkeys(memory.names, role)
            # Then they are independent only if two arguments are not one array.
            if is_serial and len(memory.names) > 1:
                self.loop.roles[memory.names[1]] = other

        if is_serial:
            self.emit(1, "qd.loop_config(serialize=True)")
        self.emit(1, self.header(axes))
        depth = 2
        for axis in sorted(set("ij") - set(axes)):
            if self.one_in(2) and not (axis == "j" and self.loop.has_margin):
                self.emit(depth, f"{axis} = n % {self.extents[axis]}")
            else:
                self.emit(depth, self.header(axis))
                depth += 1
        self.scope += [Memory([axis], "i32", is_constant=True) for axis in "ij"]
        start = len(self.lines)
        for _ in self.choices.several("declaration", 0, 2):
            self.declare(depth)
        for _ in self.choices.several("statement", 1, 3):
            self.statement(depth, depth > 2 or (self.loop.strays > 0 and len(axes) == 1))
        for _ in self.choices.several("result", 1, 2):
            self.write(depth, self.shared, [it for it in self.scope if it not in self.shared and not it.is_constant])
        if len(self.lines) == start:
            self.emit(depth, "pass")

    @part
    def role(self, memory, apart):
        kinds = ["read"] + ["own"] * 3 * (set(apart) <= set(memory.axes or ""))
        kinds += ["update"] * ((memory.ty in INTS or memory.is_whole) and (self.one_in(6) or not self.is_simulator))
        match self.pick(kinds):
            case "own":
                return {axis: self.pick([axis] * 4 + self.neighbours(axis)) for axis in apart}
            case "update":
                return self.pick(["add", "add", *memory.updates()])
        return "read"

    def neighbours(self, axis):
        """Each gives every iteration a different index."""
        extent, near = self.extents[axis], ["j + 1", "j - 1"] * 3 * (axis == "j" and self.loop.has_margin)
        return [*near, f"({axis} + 1) % {extent}", f"{extent - 1} - {axis}"]

    @part
    def header(self, axes):
        name, bounds = self.pick([it for array in self.arrays if array.axes == "ij" for it in array.names]), []
        for axis in axes:
            end = self.pick([self.extents[axis], f"{name}.shape[{'ij'.index(axis)}]"])
            if axis == "j" and self.loop.has_margin:
                bounds.append(f"1, {end} - 1")
            else:
                bounds.append(self.pick([f"{end}"] * 9 + [f"n % 3, {end}"]))
        if axes == "ij" and not self.loop.has_margin and self.one_in(4):
            return f"for i, j in {name}:"
        if len(axes) == 1:
            return f"for {axes} in range({bounds[0]}):"
        return f"for {', '.join(axes)} in qd.ndrange({', '.join(f'({it})' if ',' in it else it for it in bounds)}):"

    # Statements

    def block(self, depth, can_leave, *counters):
        outer, start = self.scope, len(self.lines)
        self.scope = outer + [Memory([name], "i32", is_constant=True) for name in counters]
        for _ in self.choices.several("statement", 1, 2):
            self.statement(depth + 1, can_leave)
        if len(self.lines) == start:
            self.emit(depth + 1, "pass")
        self.scope = outer

    def statement(self, depth, can_leave):
        kinds = ["write", "write", "assign", "assign", "assign", "declare" if depth > 1 else "write"]
        # A `for` at the top of a kernel would be parallel.
        kinds += ["if", "if", "while", "for" if depth > 1 else "if", "for" if depth > 1 else "if"] * (depth < 5)
        match self.pick(kinds + ["sum"] * (depth == 2 and self.one_in(2)) + ["leave"] * 2 * can_leave):
            case "write":
                self.write(depth, self.shared)
            case "assign":
                self.write(
                    depth, [it for it in self.scope if it not in self.shared and not it.is_constant] or self.shared
                )
            case "declare":
                self.declare(depth)
            case "if":
                self.emit(depth, f"if {self.condition(1)}:")
                self.block(depth, can_leave)
                if self.one_in(2):
                    self.emit(depth, "else:")
                    self.block(depth, can_leave)
            case "for":
                counter, start = self.fresh(), self.pick(["0", "0", self.counter(), self.below(3)])
                self.emit(depth, f"for {counter} in range({start}, {start} + {self.trips()}):")
                self.block(depth, True, counter)
            case "while":
                fuel = self.fresh()
                self.emit(depth, f"{fuel} = {self.trips()}")
                self.emit(depth, f"while {fuel} > 0{f' and ({self.condition(0)})' if self.one_in(2) else ''}:")
                self.emit(depth + 1, f"{fuel} -= 1")
                self.block(depth, True, fuel)
            case "sum":
                self.sum(depth)
            case "leave":
                self.emit(depth, f"if {self.condition(0)}:")
                self.emit(depth + 1, self.pick(["break", "continue"]))

    @part
    def sum(self, depth):
        """Running totals that outnumber the registers, for `jam`."""
        totals, counter = Memory([self.fresh()], self.usual, 20), self.fresh()
        self.emit(depth, f"{totals.names[0]} = {self.vector(totals.ty, totals.width)}")
        self.emit(depth, f"for {counter} in range({self.pick(['n % 11', '9'])}):")
        outer, self.scope = self.scope, [*self.scope, Memory([counter], "i32", is_constant=True)]
        self.emit(depth + 1, f"{totals.names[0]} += {self.vector(totals.ty, totals.width)}")
        self.scope = [*outer, totals]

    @part
    def trips(self):
        return self.below(4) if self.one_in(2) else self.pick(["2", "1", "n % 6", "5"])

    @part
    def declare(self, depth):
        ty = self.pick(self.types) if self.one_in(2) else self.usual
        variable = Memory([self.fresh()], ty, self.pick([0, 0, 0, 0, 2, 3, 8, 20]))
        self.emit(depth, f"{variable.names[0]} = {self.operand(variable, variable.width)}")
        self.scope = [*self.scope, variable]

    @part
    def write(self, depth, memories, sources=()):
        """What it writes depends on the variables in `sources`, so that they are not dead."""
        is_stray = self.is_stray()
        targets = [
            (name, it) for it in memories for name in it.names if is_stray or self.loop.roles.get(name) != "read"
        ]
        if not targets:
            return
        name, memory = self.pick(targets)
        role = None if is_stray else self.loop.roles.get(name)
        place, width = self.place(name, memory, role), memory.width
        if width and self.one_in(2):
            place, width = f"{place}[{self.component(width)}]", 0
        update = role if isinstance(role, str) else self.pick([None, None, None, "add", *memory.updates()])
        if update in ("min", "max") and memory.ty in FLOATS and not memory.is_whole:
            update = "add"
        value = self.operand(memory, width, sources)
        if update is None:
            self.emit(depth, f"{place} = {value}")
        elif UPDATES[update] and not self.one_in(3):
            self.emit(depth, f"{place} {UPDATES[update]} {value}")
        elif isinstance(role, str) or depth == 1 or self.one_in(2):
            self.emit(depth, f"qd.atomic_{update}({place}, {value})")
        else:
            old = Memory([self.fresh()], memory.ty, width)
            self.emit(depth, f"{old.names[0]} = qd.atomic_{update}({place}, {value})")
            self.scope = [*self.scope, old]

    def is_stray(self):
        return self.one_in(self.loop.strays or 1) and self.loop.strays > 0

    # Expressions

    @part
    def place(self, name, memory, role):
        if memory.axes is None:
            return name
        own = role if isinstance(role, dict) else {}
        return f"{name}[{', '.join(own.get(axis) or self.index(axis) for axis in memory.axes) or None}]"

    @part
    def index(self, axis):
        extent = self.extents[axis]
        options = ["0", f"n % {extent}", None]
        if any(it.names == [axis] for it in self.scope):
            options += [axis] * 5 + self.neighbours(axis) + [f"{axis} // 2", f"{self.counter()} % {extent}"]
            options += list("ij") * (self.extents["i"] == self.extents["j"] and self.may_call)
        return self.pick(options) or self.below(extent)

    def counter(self):
        return self.pick([it.names[0] for it in self.scope if it.is_constant])

    @part
    def below(self, limit):
        """It reads no array at an index of this kind, so that expressions end."""
        was_nested, self.is_nested = self.is_nested, True
        text = f"{self.counter() if was_nested else self.value('i32', self.pick([0, 1]))} % {limit}"
        self.is_nested = was_nested
        return text

    @part
    def component(self, width):
        return self.below(width) if self.one_in(3) else str(self.pick(range(width)))

    @part
    def operand(self, memory, width, sources=()):
        """A number or a vector that `memory` can be given."""
        ty = "i8" if memory.is_whole else memory.ty
        text = self.vector(ty, width) if width else self.value(ty, self.pick([0, 1, 1, 2]))
        for source in sources:
            read = source.names[0]
            if source.width:
                read = f"{read}[{self.component(source.width)}]" if self.one_in(3) else f"qd.{source.ty}({read}.sum())"
            text = f"qd.{ty}({text} + {convert(read, source.ty, ty)})"
        return f"qd.{memory.ty}({text})" if memory.is_whole else text

    @part
    def vector(self, ty, width):
        alike = [it for it in self.scope if it.width == width]
        read = self.read(alike, ty, whole=True) if self.one_in(2) else None
        if read:
            return self.pick([read, f"qd.{ty}({read} + {self.value(ty, 0)})"])
        if width > 4:
            return f"qd.Vector([qd.{ty}({self.value(ty, 0)} + qd.{ty}(k)) for k in qd.static(range({width}))])"
        return f"qd.Vector([{', '.join(self.value(ty, self.pick([0, 1])) for _ in range(width))}])"

    @part
    def read(self, memories, ty, whole=False):
        is_stray = self.is_stray()
        readable = [(name, it) for it in memories for name in it.names if is_stray or self.is_readable(name)]
        if not readable:
            return None
        name, memory = self.pick(readable)
        text = self.place(name, memory, None if is_stray else self.loop.roles.get(name))
        return convert(f"{text}[{self.component(memory.width)}]" if memory.width and not whole else text, memory.ty, ty)

    def is_readable(self, name):
        role = self.loop.roles.get(name, "read")
        return role == "read" or isinstance(role, dict)

    @part
    def condition(self, depth):
        match self.pick(["counter", "counter", "compare", "compare", "compare"] + ["join"] * 2 * depth):
            case "counter":
                return self.counter() + self.pick([" > 2", " % 3 == 1", " % 5 != 0", " < 17", " == 1"])
            case "join":
                return f"({self.condition(0)} {self.pick(['and', 'or', 'and not'])} {self.condition(0)})"
        ty = self.pick(self.types)
        return f"{self.value(ty, depth)} {self.pick(['<', '<=', '>', '>=', '!=', '=='])} {self.value(ty, 0)}"

    @part
    def constant(self, ty):
        if ty in FLOATS:
            return f"qd.{ty}({self.pick([1, 0, 2, -1, 0.5, -2.5, 7, 100])})"
        limits = np.iinfo(dtype(ty))
        usual = [1, 0, 2, 3, 4, 7, 8, 100] + [-1, -3] * (limits.min < 0)
        return f"qd.{ty}({self.pick([*usual, limits.max, limits.max - 5, limits.min])})"

    @part
    def value(self, ty, depth):
        """An expression of type `ty`."""
        kind = self.pick(
            ["constant", "counter", *["read"] * 4, "local", "local"] + (["form"] * 18 + ["cast"] * 6) * (depth > 0)
        )
        if kind == "form":
            forms = FLOAT_FORMS + STRICT_FORMS * (self.floats == "strict") if ty in FLOATS else INT_FORMS
            holes = {
                "X": lambda: self.value(ty, depth - 1),
                "W": lambda: f"qd.{ty}({self.value('i8', depth - 1)})",
                "K": lambda: self.constant(ty),
                "C": lambda: self.condition(0),
                "I": lambda: self.value("i32", 0),
                "T": lambda: f"qd.{ty}",
            }
            form = self.pick(forms + ["func(I, I, n)"] * (self.may_call and ty in INTS))
            return f"qd.{ty}({re.sub('[XWKCIT]', lambda hole: holes[hole[0]](), form)})"
        if kind == "cast":
            # Widening shows whether a narrow result has wrapped.
            source = self.pick(self.types)
            return convert(self.value(source, depth), source, ty)
        if kind == "counter":
            return convert(self.counter(), "i32", ty)
        memories = [it for it in self.scope if not it.is_constant and (it.axes is None) == (kind == "local")]
        return (kind != "constant" and self.read(memories, ty)) or self.constant(ty)


def annotation(array):
    if array.home in ("field", "private"):
        return "qd.template()"
    return f"qd.types.NDArray[{element_type(array.ty, array.width)}, {len(array.axes)}]"


def convert(text, source, ty):
    if source in FLOATS and ty in INTS:
        text = f"qd.min(qd.max({text}, qd.{source}({-100 if ty[0] == 'i' else 0})), qd.{source}(100))"
    return text if source == ty else f"qd.{ty}({text})"


def contents(rng, array, shape):
    if array.is_whole:
        values = rng.integers(-100, 100, shape)
    elif array.ty in FLOATS:
        values = rng.normal(0, 20, shape)
    else:
        values = rng.integers(-(2**63), 2**63, shape) >> rng.choice([0, 32, 48, 56, 60, 61, 62], shape)
    return np.asarray(values).astype(dtype(array.ty))


def write(choices, wide=True):
    """Unless `wide`, it has no f64 and no 64-bit atomic."""
    return Writer(choices, wide).program()
