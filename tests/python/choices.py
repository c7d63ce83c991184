"""The random choices that a program is written from, kept as a tree so that a failure can be shrunk.

Shrinking edits the tree and has the generator write the program again. Every tree gives a valid program, so a shrunk
one cannot have gained a race, an index out of bounds or an endless loop, as it could if its text were cut. A choice
that the tree lacks is the first option, which generators make the simplest.
"""

import contextlib
import functools
import random
from typing import NamedTuple


class Part(NamedTuple):
    label: str
    numbers: list
    parts: list

    def descendants(self):
        for part in self.parts:
            yield part
            yield from part.descendants()


class Choices:
    def __init__(self, origin):
        """`origin` is a seed, or the `tree` of other choices."""
        is_replay = isinstance(origin, Part)
        self._random, self._given = (None, origin) if is_replay else (random.Random(origin), Part("", [], []))
        self.tree = self._open = Part("", [], [])

    def pick(self, options):
        given, at = self._given.numbers, len(self._open.numbers)
        if self._random:
            number = self._random.randrange(len(options))
        else:
            number = given[at] % len(options) if at < len(given) else 0
        self._open.numbers.append(number)
        return options[number]

    def one_in(self, count):
        return self.pick(range(count)) == count - 1

    @contextlib.contextmanager
    def part(self, label):
        """The choices made in it can be changed without moving any others."""
        given, outer = self._given, self._open
        self._open = Part(label, [], [])
        if not self._random:
            unused = [it for it in given.parts if it.label == label][sum(it.label == label for it in outer.parts) :]
            self._given = unused[0] if unused else Part(label, [], [])
        outer.parts.append(self._open)
        yield
        self._given, self._open = given, outer

    def several(self, label, least, most):
        """Opens a part for each step of a loop. Shrinking may leave none."""
        with self.part(f"several {label}"):
            for position in range(self._random.randint(least, most) if self._random else len(self._given.parts)):
                with self.part(label):
                    yield position


def part(method):
    """Makes each call a part of `self.choices`."""

    @functools.wraps(method)
    def in_part(self, *arguments, **keywords):
        with self.choices.part(method.__name__):
            return method(self, *arguments, **keywords)

    return in_part


def cuts(tree):
    """Smaller forms of the top of `tree`."""
    for at, part in enumerate(tree.parts):
        alike = [it for it in part.descendants() if it.label == part.label]
        is_listed = tree.label == f"several {part.label}"
        for replacement in [[] if is_listed else [Part(part.label, [], [])], *([it] for it in alike)]:
            yield tree._replace(parts=[*tree.parts[:at], *replacement, *tree.parts[at + 1 :]])
    for at, number in enumerate(tree.numbers):
        for lower in sorted({0, number // 2, number - 1} - {number, -1}):
            yield tree._replace(numbers=[*tree.numbers[:at], lower, *tree.numbers[at + 1 :]])


def edits(tree, depth):
    """`tree` with each cut that is `depth` parts down."""
    if depth == 0:
        yield from cuts(tree)
        return
    for at, part in enumerate(tree.parts):
        for edited in edits(part, depth - 1):
            yield tree._replace(parts=[*tree.parts[:at], edited, *tree.parts[at + 1 :]])


def height(tree):
    return 1 + max(map(height, tree.parts), default=0)


def shrink(write, seed, fails):
    """The shortest program found that `fails`, as `write(Choices(seed))` does. Large cuts are tried first."""
    choices = Choices(seed)
    best = write(choices)
    tree, tried = choices.tree, {best.source}

    def improve(depth):
        nonlocal best, tree
        for edited in edits(tree, depth):
            choices = Choices(edited)
            program = write(choices)
            if len(program.source) < len(best.source) and program.source not in tried:
                tried.add(program.source)
                if fails(program):
                    best, tree = program, choices.tree
                    return True
        return False

    before = None
    while best is not before:
        before = best
        for depth in range(height(tree)):
            while improve(depth):
                pass
    return best
