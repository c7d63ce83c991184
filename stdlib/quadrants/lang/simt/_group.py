"""Votes, reductions, scans and sorts over a group of lanes, all made of shuffles and ballots.

Invariant: a result depends only on the lanes of the group that exist, and floats are combined in one order on every
target.
"""

from _qdc import (
    apply,
    block_size,
    cast,
    dtype_of,
    lanes_present,
    select,
    shuffle,
    subgroup_size,
    sync_lanes,
    thread_index,
    vote,
)
from quadrants.types import i32, u32, u64

from ._monoids import Monoid, is_nonzero

WARP = 32


def lane_index():
    return thread_index() & i32(subgroup_size() - 1)


class Group:
    """The aligned `width` lanes of a subgroup that this thread is among."""

    def __init__(self, width: int) -> None:
        self.width, self.lane = width, lane_index()
        self.position = thread_index() & i32(width - 1)
        self.distances = [1 << level for level in range(width.bit_length() - 1)]

    @classmethod
    def widest(cls) -> "Group":
        """A small block leaves the upper lanes empty."""
        return cls(min(subgroup_size(), 1 << (block_size() - 1).bit_length()))

    @classmethod
    def whole(cls) -> "Group":
        return cls.widest().gathered()

    def gathered(self) -> "Group":
        """Half of 64 lanes may shuffle and vote by itself, so a result that needs them all has to say so."""
        if self.width > WARP:
            sync_lanes(self.width)
        return self

    @classmethod
    def of(cls, log2_size) -> "Group":
        if not isinstance(log2_size, int) or log2_size < 0:
            raise TypeError("`log2_size` must be a whole number that is known while compiling")
        if log2_size >= subgroup_size().bit_length():
            raise ValueError(f"a group of 2 ** {log2_size} lanes is wider than a subgroup of {subgroup_size()}")
        return cls(1 << log2_size).gathered()

    def read(self, value, lane):
        return shuffle(value, lane, self.width)

    def ballot(self, predicate):
        """One bit for each lane of the group, from the first."""
        votes = vote(is_nonzero(predicate), self.width)
        if self.width == subgroup_size():
            return votes
        first = self.lane & i32(-self.width) if self.width < block_size() else 0
        return (votes >> first) & u64(2**self.width - 1)

    def any_true(self, predicate):
        return i32(self.ballot(predicate) != u64(0))

    def all_true(self, predicate):
        return i32(self.ballot(apply("not", is_nonzero(predicate))) == u64(0))

    def all_equal(self, value):
        return self.all_true(value == self.read(value, 0))

    def reduce(self, value, op):
        """Gives every lane the result. Each step joins two halves that have theirs."""
        last, value = lanes_present() - 1, _operand(value, op)
        for distance in self.distances:
            partner = self.lane ^ distance
            theirs = self.read(value, apply("min", partner, last))
            if isinstance(op, Monoid):
                joined = op(value, theirs)
            else:
                is_lower = self.lane < partner
                joined = op(select(is_lower, value, theirs), select(is_lower, theirs, value))
            value = select((partner & -distance) <= last, cast(joined, dtype_of(theirs)), value)
        return value

    def inclusive_scan(self, value, op, reach=None):
        """Combines `value` with those of the `reach` lanes before this one, or else of all before it."""
        value = _operand(value, op)
        for distance in self.distances:
            earlier = self.read(value, self.lane - distance)
            joined = cast(op(earlier, value), dtype_of(earlier))
            value = select((self.position if reach is None else reach) >= distance, joined, value)
        return value

    def shifted(self, value, first):
        """The value of the lane before."""
        return select(self.position == 0, first, self.read(value, self.lane - 1))

    def exclusive_scan(self, value, op: Monoid):
        return self.shifted(self.inclusive_scan(value, op), op.identity(dtype_of(op.operand(value))))

    def segmented_scan(self, value, head_flag, op):
        bits, word = (32, u32) if self.width <= 32 else (64, u64)
        heads = word(self.ballot(head_flag)) | word(1)
        return self.inclusive_scan(value, op, i32(apply("clz", heads << (bits - 1 - self.position))))

    def sort(self, key, value) -> tuple:
        """A bitonic network whose every comparison puts the lesser pair first, so that missing lanes can be skipped."""
        for level, half in enumerate(self.distances):
            for mask in [2 * half - 1, *self.distances[:level][::-1]]:
                partner = self.lane ^ mask
                theirs = self.read(key, partner), self.read(value, partner)
                is_lower = self.lane < partner
                is_misplaced = select(is_lower, _precedes(theirs, (key, value)), _precedes((key, value), theirs))
                swaps = is_misplaced & (partner < lanes_present())
                key, value = select(swaps, theirs[0], key), select(swaps, theirs[1], value)
        return key, value


def _operand(value, op):
    return op.operand(value) if isinstance(op, Monoid) else value


def _precedes(a: tuple, b: tuple):
    return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
