"""Measures how the cost of a build grows with its source: `tools/scaling.py QDC [SHAPE...]`.

Each shape of source is built for one vector level, at one size and at ten times that. The times are the CPU's.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ARRAYS = "x: qd.types.NDArray[qd.f32, 1], y: qd.types.NDArray[qd.f32, 1]"
KERNEL = f"@qd.kernel\ndef k({ARRAYS}):\n"


def repeat(count: int, text: str) -> str:
    """`#` stands for the number of each copy, and `$` for that of the next."""
    return "".join(text.replace("#", str(at)).replace("$", str(at + 1)) for at in range(count))


def loop(body: str) -> str:
    return f"{KERNEL} for i in x:\n  v = x[i]\n{body}  y[i] = v\n"


SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "constants": (10_000, lambda n: repeat(n, "c# = #\n") + loop("")),
    "fields": (3000, lambda n: repeat(n, "f# = qd.field(qd.f32, shape=4)\n")),
    "kernels": (100, lambda n: repeat(n, loop("  v += #\n").replace("def k", "def k#"))),
    "funcs": (500, lambda n: repeat(n, "@qd.func\ndef f#(v):\n return v * v + #\n") + loop(repeat(n, "  v = f#(v)\n"))),
    "statements": (1000, lambda n: loop(repeat(n, "  v = v * v + #\n"))),
    "variables": (1000, lambda n: loop("  v0 = v\n" + repeat(n, "  v$ = v# * v + #\n") + f"  v = v{n}\n")),
    "stores": (200, lambda n: KERNEL + repeat(n, " y[#] = x[$] * 2\n")),
    "branches": (100, lambda n: loop(repeat(n, "  if v > #:\n   v = v * x[#]\n"))),
    "prints": (50, lambda n: KERNEL + repeat(n, " print('step #', x[#])\n")),
    "loops": (50, lambda n: KERNEL + repeat(n, " for i in range(x.shape[0] - $):\n  x[i] += y[i + #]\n")),
    "chain": (50, lambda n: KERNEL + " v = x[0]\n" + repeat(n, " v = v * v + #\n for i in x:\n  y[i] += v\n")),
    "launches": (
        200,
        lambda n: f"{loop('')}def run({ARRAYS}):\n" + repeat(n, " k(x, y)\n k(y, x)\n") + "__all__ = ['run']\n",
    ),
    "vector": (300, lambda n: loop(f"  w = qd.Vector([v] * {n})\n  w[int(v)] += 1\n  v = w[int(y[i])]\n")),
}


def cost(qdc: str, source: str) -> tuple[float, float]:
    """Seconds and MiB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shape.qd.py")
        path.write_text(f"import quadrants as qd\n{source}")
        command = [qdc, "build", str(path), "-o", f"{folder}/shape.qdb", "--no-cache", "--target", "cpu:native"]
        _, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, qdc, command), 0)
    if status:
        sys.exit("the build failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(qdc: str, *names: str) -> None:
    for name in names or SHAPES:
        size, source = SHAPES[name]
        (time, memory), (more_time, more_memory) = (cost(qdc, source(n)) for n in (size, 10 * size))
        print(f"| {name} | {size} | {time:.2f} s, {memory:.0f} MiB | {more_time:.2f} s, {more_memory:.0f} MiB |")


if __name__ == "__main__":
    main(*sys.argv[1:])
