"""Writes random routines of small loops, of the kinds that fusion must either join or leave apart.

Their arrays are views of one piece of memory, which may overlap in any way that leaves each loop free of races.
"""

import random
from typing import NamedTuple

import numpy as np

PARAMS = ["a", "b", "c", "d"]
LENGTH = 41
MARGIN = 2


class Access(NamedTuple):
    array: str
    offset: int
    moves: bool

    def __str__(self):
        return f"{self.array}[{'i + ' * self.moves}{self.offset}]"

    def address(self, starts, i):
        return starts[self.array] + self.offset + i * self.moves


class Statement(NamedTuple):
    is_loop: bool
    target: Access
    operator: str
    sources: list

    def races(self, starts):
        writers = {self.target.address(starts, i): i for i in range(LENGTH - MARGIN)}
        reads = ((source.address(starts, i), i) for source in self.sources for i in range(LENGTH - MARGIN))
        return self.is_loop and any(at in writers and (writers[at] != i or not self.target.moves) for at, i in reads)


class Routine:
    def __init__(self, seed):
        self.random, self.name = random.Random(seed), f"routine_{seed}"
        self.apart = {name: n * LENGTH for n, name in enumerate([*PARAMS, "made", "kept"])}
        self.kernels = [[self.statement() for _ in range(self.random.randint(1, 3))] for _ in range(3)]

    def access(self, moves):
        return Access(self.random.choice(list(self.apart)), self.random.choice([0] * 5 + [1, MARGIN]), moves)

    def statement(self):
        rng = self.random
        is_loop = rng.random() < 0.8
        target = self.access(is_loop and rng.random() < 0.85)
        operator = rng.choice(["=", "=", "+="]) if target.moves or not is_loop else rng.choice(["+=", "^="])
        sources = [self.access(is_loop and rng.random() < 0.9) for _ in range(rng.randint(1, 2))]
        statement = Statement(is_loop, target, operator, sources)
        return self.statement() if statement.races(self.apart) else statement

    def source(self):
        rng, lines = random.Random(self.name), []
        params, calls = ", ".join(f"{name}: Ints" for name in PARAMS), []
        for n, statements in enumerate(self.kernels):
            returns = rng.random() < 0.3
            lines += ["@qd.kernel", f"def {self.name}_{n}({params}, made: Ints, k: qd.i32){' -> qd.i32' * returns}:"]
            lines += [f"    kept = qd.static(fields[{self.name!r}])", "    total = 0"]
            for is_loop, target, operator, sources in statements:
                end = rng.choice([f"a.shape[0] - {MARGIN}"] * 6 + [f"{target.array}.shape[0] - {MARGIN}", "k % 32"])
                value = " - ".join(f"{source} * {rng.randint(2, 9)}" for source in sources)
                lines += [f"    for i in range({end}):"] * is_loop
                lines += [f"{'    ' * is_loop}    {target} {operator} {value} + k"]
                lines += [f"        total += {sources[0]}"] * (is_loop and returns)
            lines += ["    return total"] * returns
            call = f"{self.name}_{n}({', '.join(PARAMS)}, made, k)"
            calls += [f"{rng.choice(['k', 'last'])} = {call} % 100" if returns else call]
        body = ["made, k, last = qd.ndarray(qd.i32, a.shape), 7, 0", *calls, "return k * 100 + last"]
        head = [f"fields[{self.name!r}] = qd.field(qd.i32, {LENGTH})", f"def {self.name}({params}) -> int:"]
        return "\n".join([*lines, *head, *(f"    {line}" for line in body)])

    def layouts(self, count):
        """Where each parameter starts, first with no overlap."""
        starts = [0, 0, 0, 1, 2, LENGTH - 1, LENGTH, LENGTH, 2 * LENGTH, 3 * LENGTH]
        rng, statements = random.Random(self.name), [it for kernel in self.kernels for it in kernel]
        tries = (self.apart | {name: rng.choice(starts) for name in PARAMS} for _ in range(20 * count))
        return [self.apart, *(it for it in tries if not any(each.races(it) for each in statements))][:count]

    def run(self, module, starts):
        memory = np.arange(len(PARAMS) * LENGTH, dtype=np.int32) * 7 % 23
        result = getattr(module, self.name)(*(memory[starts[name] :][:LENGTH] for name in PARAMS))
        return [result, *memory.tolist()]


def module(routines):
    head = ["import quadrants as qd", "Ints, fields = qd.types.NDArray[qd.i32, 1], {}"]
    return "\n".join([*head, f"__all__ = {[it.name for it in routines]}", *(it.source() for it in routines)])
