"""Classes' hooks, iterators and the small modules."""

import abc
import copy
import functools
import itertools
import operator
from collections import OrderedDict, defaultdict
from typing import Generic, TypeVar


class Counted(abc.ABCMeta):
    def __new__(cls, name: str, bases: tuple, members: dict, **options: int) -> type:
        return super().__new__(cls, name, bases, {**members, "depth": len(bases)}, **options)

    def __call__(cls, *arguments: int) -> object:
        return super().__call__(*arguments, 1)


class Base(Generic[TypeVar("T")], metaclass=Counted):
    def __init_subclass__(cls, scale: int = 1) -> None:
        super().__init_subclass__()
        cls.scale = scale

    def __init__(self, value: int) -> None:
        self.value = value

    def __setattr__(self, name: str, value: int) -> None:
        super().__setattr__(name, value * self.scale)

    @functools.cached_property
    def parts(self) -> list:
        return [self.value]


class Triple(Base, scale=3):
    pass


@functools.cache
def table(n: int) -> list:
    return [n]


def evens(stop: int):
    for n in range(stop):
        if n % 2 == 0:
            yield n
    yield from ()


def check_hooks() -> None:
    triple = Triple()
    assert triple.parts == [3] and triple.parts is triple.parts and type(Triple) is Counted and Triple.depth == 1


def check_iterators() -> None:
    numbers = evens(5)
    assert next(numbers) == 0 and list(numbers) == [2, 4] and next(evens(0), None) is None
    assert list(itertools.combinations("abc", 2))[-1] == ("b", "c") and len(list(itertools.permutations("abc"))) == 6
    assert list(itertools.accumulate(itertools.chain([1], [2, 3]))) == [1, 3, 6]
    assert list(itertools.product((0, 1), repeat=2))[1] == (0, 1)


def check_functions() -> None:
    assert table(1) is table(1) and table.__name__ == "table" and callable(table) and not callable(1)
    assert functools.partial(functools.reduce, operator.mul)([2, 3], 4) == 24


def check_containers() -> None:
    items = [0, 1, 2, [3]]
    items[1:3] = "a"
    del items[0]
    assert items == ["a", [3]] and copy.copy(items)[1] is items[1] and copy.deepcopy(items)[1] is not items[1]
    counts = defaultdict(int)
    counts["a"] += 2
    assert counts == {"a": 2} and OrderedDict(a=1, b=2) != OrderedDict(b=2, a=1) == {"a": 1} | {"b": 2}
