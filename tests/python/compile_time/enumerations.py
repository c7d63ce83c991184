"""Enumerations and flags."""

import enum


class Labelled(enum.IntEnum):
    def label(self) -> str:
        return self.name.lower()


@enum.unique
class Shape(Labelled):
    DISC = 0
    BOX = 2
    ROD = enum.auto()


class Edge(enum.Enum):
    CLAMP = "clamp"
    WRAP = "wrap"
    REPEAT = "wrap"

    @classmethod
    def _missing_(cls, value: str) -> "Edge":
        return cls.CLAMP


class Trait(enum.IntFlag):
    FIXED = enum.auto()
    HOLLOW = enum.auto()
    HOT = enum.auto()
    WARM = HOT
    SHELL = FIXED | HOLLOW


class Mode(str, enum.Enum):
    FAST = "fast"
    value = "exact"


def check_members() -> None:
    assert list(Edge) == [Edge.CLAMP, Edge.REPEAT] and len(Edge.__members__) == 3 and len(Shape) == 3
    assert Edge("wrap") is Edge["WRAP"] and Edge("?") is Edge.CLAMP and Edge.WRAP != "wrap" and Edge.WRAP in Edge
    assert f"{Edge.WRAP} {Shape.ROD} {Shape.ROD!r}" == "Edge.WRAP 3 <Shape.ROD: 3>"
    assert Mode.FAST == "fast" and Mode.FAST.upper() == "FAST" and enum.Enum("E", "A B").B.value == 2
    assert Mode.value.value == "exact" and Mode.FAST.value == "fast"


def check_integers() -> None:
    assert Shape(3) is Shape.ROD and Shape.ROD is not Shape.ROD.value and Shape.ROD.label() == "rod"
    assert Shape.ROD * 2 - Shape.BOX / 4 == 5.5 and -Shape.BOX < Shape.DISC and not Shape.DISC
    assert "abc"[Shape.BOX] == "c" and {2: "box"}[Shape.BOX] == "box" and [0] * Shape.BOX == [0, 0]
    assert list(range(Shape.BOX)) == [0, 1] and type(int(Shape.BOX)) is int and isinstance(Shape.BOX, int)


def check_flags() -> None:
    both = Trait.FIXED | Trait.HOT
    assert both is Trait(5) and both.name == "FIXED|HOT" and list(both) == [Trait.FIXED, Trait.HOT]
    assert Trait.HOT in both and ~both is Trait.HOLLOW and 6 & both is Trait.HOT and not both & 2
    assert Trait.WARM is Trait.HOT and Trait.SHELL == 3 and len(Trait) == 3
