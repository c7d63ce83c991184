"""Dataclasses, named tuples and namespaces."""

import dataclasses
from collections import namedtuple
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import ClassVar, Final, NamedTuple


@dataclass(frozen=True)
class Point:
    x: int
    y: "float" = 2.0
    count: "ClassVar[Unknown]" = 7
    tag: Final[int] = field(default=3, compare=False)


@dataclass(kw_only=True)
class Body:
    mass: "Unknown"
    parts: list = field(default_factory=list)
    weight: float = field(init=False)

    def __post_init__(self) -> None:
        self.weight = 10 * self.mass


@dataclass
class Ball(Body):
    radius: float = 1.0


class Span(NamedTuple):
    start: int
    stop: int = 9

    def length(self) -> int:
        return self.stop - self.start


def check_dataclasses() -> None:
    assert list(Point.__annotations__) == ["x", "y", "count", "tag"] and list(Ball.__annotations__) == ["radius"]
    assert [member.name for member in dataclasses.fields(Point)] == ["x", "y", "tag"]
    assert Point(1) == Point(1, 2.0, tag=4) != Point(2) and {Point(1): 5}[Point(1)] == 5
    assert repr(dataclasses.replace(Point(1), y=0.5)) == "Point(x=1, y=0.5, tag=3)" and Point.tag == 3
    ball = Ball(4.0, mass=2)
    assert dataclasses.astuple(ball) == (2, [], 20, 4.0) and ball.parts is not Ball(mass=1).parts
    assert dataclasses.asdict(Point(Point(0)))["x"] == {"x": 0, "y": 2.0, "tag": 3}
    assert dataclasses.is_dataclass(ball) and not dataclasses.is_dataclass(Span)


def check_named_tuples() -> None:
    pair = namedtuple("Pair", "a, b", defaults=[5])(1)
    assert pair == (1, 5) and pair.b == pair[-1] == 5 and repr(pair._replace(a=2)) == "Pair(a=2, b=5)"
    assert Span(2).length() == 7 and [*Span(stop=1, start=0)] == [0, 1] and isinstance(Span(0), tuple)


def check_namespaces() -> None:
    space = SimpleNamespace(a=1)
    view = vars(space)
    space.__dict__.update(b=2)
    del space.a
    assert space == SimpleNamespace(**view) and view == {"b": 2} and repr(space) == "namespace(b=2)"
