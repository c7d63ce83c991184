"""Random kernels that are smooth almost everywhere, laid out as derivative_kernels.qd.py is.

Every value stays near 1 and no step amplifies a change by much, so finite differences are accurate.
"""

import random

PRELUDE = """import quadrants as qd

qd.init(default_fp=qd.f64)
N = 11
x, y, work = [qd.field(qd.f64, (N, 4), needs_grad=True, needs_dual=True) for _ in range(3)]
unused = qd.field(qd.f64, (), needs_dual=True)
"""
VARIABLES = ["a", "b", "c"]


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.names = random.Random(seed), [], 0

    def choose(self, *makers):
        return self.random.choice(makers)()

    def integer(self, counters):
        return f"({self.random.choice(counters)} + {self.random.choice([*counters, '1', '2'])})"

    def place(self, counters):
        return self.choose(
            lambda: self.random.choice(VARIABLES),
            lambda: self.random.choice(VARIABLES),
            lambda: f"v[{self.random.randrange(3)}]",
            lambda: f"v[{self.integer(counters)} % 3]",
        )

    def real(self, counters, depth=2):
        if depth == 0:
            return self.choose(
                lambda: self.place(counters),
                lambda: self.place(counters),
                lambda: f"{self.source}[{self.integer(counters)} % N, {self.random.randrange(4)}]",
                lambda: self.random.choice(["shared", "0.37"]),
            )
        p, q = self.real(counters, depth - 1), self.real(counters, self.random.randrange(depth))
        forms = [f"qd.sin({p})", f"qd.tanh({p} * {q})", f"(0.6 * {p} - 0.5 * {q})", f"({p} / (1.5 + {q} ** 2))"]
        return self.random.choice([*forms, f"max({p}, {q} - 0.013)", f"({p} if {self.test(counters)} else {q})"])

    def test(self, counters):
        return self.choose(lambda: f"{self.real(counters, 0)} > 0.1", lambda: f"{self.integer(counters)} % 3 == 0")

    def block(self, indent, counters, depth, is_in_loop):
        for _ in range(self.random.randint(2, 4)):
            kind = self.random.choice(["set", "set", "add", "give", "leave"] + ["if", "for", "while"] * (depth > 0))
            self.statement(kind, indent, counters, depth, is_in_loop)

    def statement(self, kind, indent, counters, depth, is_in_loop):
        def write(*lines):
            self.lines += ["    " * indent + line for line in lines]

        self.names += 1
        name = f"k{self.names}"
        if kind == "if":
            write(f"if {self.test(counters)}:")
            self.block(indent + 1, counters, depth - 1, is_in_loop)
            write("else:")
            self.block(indent + 1, counters, depth - 1, is_in_loop)
        elif kind in ("for", "while"):
            bound = self.random.choice(["3", f"{self.integer(counters)} % 5"])
            if kind == "for":
                write(f"for {name} in range({self.random.randrange(2)}, {bound}):")
            else:
                write(f"{name} = 0", f"while {name} < {bound} and {self.real(counters, 0)} < 0.9:", f"    {name} += 1")
            self.block(indent + 1, [*counters, name], depth - 1, True)
        elif kind == "leave" and is_in_loop:
            write(f"if {self.test(counters)}:", f"    {self.random.choice(['break', 'continue'])}")
        elif kind == "give":
            write(f"{self.sink}[{self.integer(counters)} % N, 3] += 0.1 * {self.real(counters)}")
        else:
            write(f"{self.place(counters)} {'+= 0.2 *' if kind == 'add' else '='} {self.real(counters)}")

    def kernel(self, name):
        self.lines += ["@qd.kernel", f"def {name}():", "    shared = qd.cos(x[0, 0])"]
        for self.source, self.sink in (("x", "work"), ("work", "y")):
            total = f"total_{self.sink}"
            self.lines += [f"    {total} = 0.0", "    for i in range(N):"]
            self.lines += [f"        a, b, c = {', '.join(f'{self.source}[i, {k}]' for k in range(3))}"]
            self.lines += ["        v = qd.Vector([a * b, c, 0.5])"]
            self.block(2, ["i"], 3, False)
            self.lines += [f"        {self.sink}[i, {k}] = {it} + 0.3 * v[{k}]" for k, it in enumerate(VARIABLES)]
            self.lines += [f"        {total} += a * 0.1", f"    shared = qd.sin(shared + {total})"]
        return "\n".join([*self.lines, "    y[0, 3] += shared\n"])


def module(seeds):
    """Its source, and the names of its kernels."""
    names = [f"kernel_{seed}" for seed in seeds]
    kernels = [Writer(seed).kernel(name) for seed, name in zip(seeds, names, strict=True)]
    launches = [f"        if which == {position}:\n            {name}()" for position, name in enumerate(names)]
    tangent = ["def tangent(which: int):", "    with qd.ad.FwdMode(y, unused, clear_gradients=False):", *launches]
    return "\n".join([PRELUDE, *kernels, *tangent, f"__all__ = {['x', 'y', 'work', 'tangent', *names]}\n"]), names
