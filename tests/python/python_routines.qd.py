"""Routines that are also plain Python, so that CPython says what each should do."""

import math
from dataclasses import dataclass

__all__ = [
    "arithmetic", "choose", "collatz", "defaults", "library", "loop_else", "moved", "power", "raises",
    "real_arithmetic", "rounding", "shifts", "long_constant_loops", "raises_in_a_call", "stepped", "unbound",
]  # fmt: skip


@dataclass(frozen=True)
class Point:
    x: float
    steps: int


def arithmetic(a: int, b: int) -> tuple[int, int, int, int, int, float, int]:
    return a + b, a - b, a * b, a // b, a % b, a / b, (a & b) ^ (~a | -abs(b))


def real_arithmetic(a: float, b: float) -> tuple[float, float, float, float, float, bool]:
    return a // b, a % b, a / b, min(a, b), max(a, b, 1.0), 0 <= a < b


def power(a: float, b: int) -> tuple[float, int]:
    return a**b, b ** abs(b)


def shifts(a: int, b: int) -> tuple[int, int]:
    return a >> b, a << b


def rounding(x: float) -> tuple[int, int, int, int]:
    return int(x), round(x), math.floor(x), math.ceil(x)


def library(x: float) -> tuple[float, float, float, bool]:
    return math.sqrt(x), math.log(x), math.hypot(x, 3.0), math.isfinite(x * x)


def choose(a: int, b: int) -> tuple[int, int, int, bool]:
    return a and b, a or b, a if a > b else b // a, not a


def collatz(n: int) -> int:
    steps = 0
    while True:
        if n <= 1:
            return steps
        n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1


def stepped(stop: int, step: int) -> tuple[int, int]:
    total, i = 0, -1
    for i in range(2, stop, step):
        total += i
    return total, i


def loop_else(n: int) -> int:
    for divisor in range(2, n):
        if n % divisor == 0:
            break
    else:
        return -1
    return divisor


def unbound(n: int) -> int:
    if n > 0:
        found = n
    return found


def raises(n: int) -> int:
    assert n != 0, "zero"
    if n < 0:
        raise OverflowError(f"{n} is too small")
    return n


def moved(x: float, n: int) -> tuple[float, int]:
    point = Point(x, 0)
    for _ in range(n):
        point = Point(point.x / 2, point.steps + 1)
    return point.x, point.steps


def defaults(a: int, b: float = 0.1, c: bool = True) -> float:
    return a * b if c else 0.0


def long_constant_loops() -> int:
    total = 0
    for i in range(150):
        for j in range(150):
            total += i ^ j
    return total


def raises_in_a_call(n: int) -> int:
    def refuse():
        raise ValueError(n)

    while n > 7 or (n < 0 and refuse()):
        n = n // 2 if n % 2 == 0 else 1 + refuse()
    return n
