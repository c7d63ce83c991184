"""Writes random kernels that are smooth almost everywhere, each with a routine that differentiates it in three ways.

The derivative is that of `y` times random weights, along a random direction in `x`, so an error in any entry of the
Jacobian shows. Every value stays near 1 and no step amplifies a change by much, so finite differences are accurate.
"""

import numpy as np
from choices import part
from differential import Fault, Program

ROWS = 11
STEP = 1e-6
# Between any two ways to compute one number. Sums are regrouped, and the interpreter's `sin` is not the library's.
ROUNDING = 1e-10
# A difference loses the digits that its step has.
TRUNCATION = 1e-7
PRELUDE = f"""import quadrants as qd

qd.init(default_fp=qd.f64)
N = {ROWS}
x, y, work = [qd.field(qd.f64, (N, 4), needs_grad=True, needs_dual=True) for _ in range(3)]
start, direction, weights = [qd.field(qd.f64, (N, 4)) for _ in range(3)]
unused = qd.field(qd.f64, (), needs_dual=True)
__all__ = ["main", "start", "direction", "weights"]


@qd.kernel
def reset(offset: qd.f64):
    for I in qd.grouped(x):
        x[I], x.dual[I], y.grad[I] = start[I] + offset * direction[I], direction[I], weights[I]
        y[I], work[I] = 0.0, 0.0


@qd.kernel
def dot(a: qd.template(), b: qd.template()) -> qd.f64:
    total = 0.0
    for I in qd.grouped(a):
        total += a[I] * b[I]
    return total


def value(offset):
    reset(offset)
    step()
    return dot(y, weights)


def main():
    middle = value(0.0)
    step.grad()
    reverse = dot(x.grad, direction)
    reset(0.0)
    with qd.ad.FwdMode(y, unused, clear_gradients=False):
        step()
    return reverse, dot(y.dual, weights), value(-{STEP}), middle, value({STEP})

"""
KINDS = ["set", "set", "set", "add", "add", "give", "give", "leave", "leave", "swap", "scale", "extremum", "vector"]
VARIABLES = ["a", "b", "c"]
# The library's functions are rare, since each takes LLVM as long as a dozen of the others.
FORMS = [
    *["(0.6 * P - 0.5 * Q)", "(P / (1.5 + Q**2))", "max(P, Q - 0.013)", "min(P, Q + 0.017)", "(P if T else Q)"] * 2,
    *["qd.sqrt(0.3 + 0.5 * P**2)", "(abs(P + 0.011) - 0.4)", "(0.3 * P * min(max(Q, -1.1), 1.2))"] * 2,
    *["qd.sin(P)", "qd.tanh(P * Q)", "qd.exp(-(P**2))"],
]


class Writer:
    def __init__(self, choices):
        self.choices, self.pick, self.lines, self.names = choices, choices.pick, [], 0

    def choose(self, *makers):
        return self.pick(makers)()

    @part
    def integer(self, counters):
        return f"({self.pick(counters)} + {self.pick(['1', '2', *counters])})"

    @part
    def place(self, counters):
        return self.choose(
            lambda: self.pick(VARIABLES),
            lambda: self.pick(VARIABLES),
            lambda: f"v[{self.pick(range(3))}]",
            lambda: f"v[{self.integer(counters)} % 3]",
        )

    @part
    def real(self, counters, depth=2):
        if self.pick(range(4 * depth + 1)) < 2:
            return self.choose(
                lambda: self.place(counters),
                lambda: self.place(counters),
                lambda: f"{self.source}[{self.integer(counters)} % N, {self.pick(range(4))}]",
                lambda: self.pick(["0.37", "shared"]),
            )
        holes = {"P": lambda: self.real(counters, depth - 1), "Q": lambda: self.real(counters, 0)}
        holes["T"] = lambda: self.test(counters)
        return "".join(holes[letter]() if letter in holes else letter for letter in self.pick(FORMS))

    @part
    def test(self, counters):
        return self.choose(lambda: f"{self.integer(counters)} % 3 == 0", lambda: f"{self.real(counters, 0)} > 0.1")

    def block(self, indent, counters, depth, is_in_loop):
        start = len(self.lines)
        for _ in self.choices.several("statement", 1, 3):
            kind = self.pick(KINDS + ["if", "for", "while"] * 2 * (depth > 0))
            self.statement(kind, indent, counters, depth, is_in_loop)
        if len(self.lines) == start:
            self.lines.append("    " * indent + "pass")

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
            bound = self.pick(["3", f"{self.integer(counters)} % 5"])
            if kind == "for":
                write(f"for {name} in range({self.pick([0, 1])}, {bound}):")
            else:
                write(f"{name} = 0", f"while {name} < {bound} and {self.real(counters, 0)} < 0.9:", f"    {name} += 1")
            self.block(indent + 1, [*counters, name], depth - 1, True)
        elif kind == "leave" and is_in_loop:
            write(f"if {self.test(counters)}:", f"    {self.pick(['break', 'continue'])}")
        elif kind == "give":
            write(f"{self.sink}[{self.integer(counters)} % N, 3] += 0.1 * {self.real(counters)}")
        elif kind == "swap":
            first, second = self.place(counters), self.place(counters)
            write(f"{first}, {second} = {second}, {first}")
        elif kind == "scale":
            write(f"{self.place(counters)} *= 1 / (1.1 + {self.real(counters, 1)} ** 2)")
        elif kind == "extremum":
            write(
                f"qd.atomic_{self.pick(['max', 'min'])}({self.place(counters)}, 0.9 * {self.real(counters, 1)} + 0.019)"
            )
        elif kind == "vector":
            write(f"v = {self.pick(['v.zxy', 'v / (0.7 + v.norm_sqr())', 'qd.Vector([a, b, c])'])}")
        else:
            write(f"{self.place(counters)} {'+= 0.2 *' if kind == 'add' else '='} {self.real(counters)}")

    @part
    def loop(self):
        """A serial one may carry a variable, or read the row that it wrote last."""
        total, kind = f"total_{self.sink}", self.pick(["parallel", "parallel", "parallel", "serial", "carry", "chain"])
        self.lines += [f"    {total} = 0.0", *["    qd.loop_config(serialize=True)"] * (kind != "parallel")]
        self.lines += ["    for i in range(N):"]
        self.lines += [f"        a, b, c = {', '.join(f'{self.source}[i, {k}]' for k in range(3))}"]
        self.lines += ["        v = qd.Vector([a * b, c, 0.5])"]
        self.lines += ["        if i > 0:", f"            b += 0.3 * {self.sink}[i - 1, 0]"] * (kind == "chain")
        self.block(2, ["i"], 3, False)
        self.lines += [f"        {self.sink}[i, {k}] = {it} + 0.3 * v[{k}]" for k, it in enumerate(VARIABLES)]
        self.lines += ["        shared = 0.5 * shared + 0.2 * b"] * (kind == "carry")
        self.lines += [f"        {total} += a * 0.1", f"    shared = shared / (1.5 + {total} ** 2)"]

    def kernel(self):
        self.lines += ["@qd.kernel", "def step():", "    shared = x[0, 0] * x[0, 1]"]
        for source, sink in self.pick([[("x", "y")], [("x", "work"), ("work", "y")]]):
            self.source, self.sink = source, sink
            self.loop()
        return "\n".join([*self.lines, "    y[0, 3] += shared\n"])


def write(choices):
    rng, floats = np.random.default_rng(choices.pick(range(1000))), choices.pick(["fast", "strict"])
    arguments = {name: rng.uniform(-1, 1, (ROWS, 4)) for name in ("start", "direction", "weights")}
    return Program(f"{PRELUDE}\n{Writer(choices).kernel()}", arguments, floats, ROUNDING)


def judge(results):
    """Gives the comparisons that could be made, or raises a `Fault`."""
    reverse, forward, below, middle, above = results
    scale = 1 + abs(forward)
    if not abs(reverse - forward) < ROUNDING * scale:
        raise Fault("reverse with forward", f"reverse mode gives {reverse}, and forward mode {forward}")
    left, right = (middle - below) / STEP, (above - middle) / STEP
    if abs((left + right) / 2 - forward) < TRUNCATION * (scale + abs(middle)):
        return ["reverse with forward", "finite differences"]
    # A branch changes within one of the steps. The other is still good, though only to first order.
    if abs(left - right) > 1e-4 * scale and min(abs(left - forward), abs(right - forward)) < 1e-4 * scale:
        return ["reverse with forward", "finite differences on one side"]
    raise Fault("finite differences", f"both modes give {forward}, and differences {left} and {right}")
