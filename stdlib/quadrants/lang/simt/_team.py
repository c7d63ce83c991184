"""Reductions, scans and ranks over all the threads of a block: first in each subgroup, then across them.

Invariant: each leaves its shared memory free for the next, so it may stand in a loop.
"""

from _qdc import (
    apply,
    block_size,
    cast,
    dtype_of,
    lanes_present,
    scratch_array,
    select,
    static,
    subgroup_size,
    sync_block,
    thread_index,
    threads_present,
)
from quadrants._decorators import func
from quadrants.types import Template, i32, u64

from ._group import Group, lane_index


def has_one_subgroup() -> bool:
    return block_size() <= subgroup_size()


def _subgroup_index():
    return thread_index() // i32(subgroup_size())


def _subgroups_present():
    return (threads_present() + i32(subgroup_size() - 1)) // i32(subgroup_size())


@func
def across_subgroups(part, op: Template):
    """Combines the `part` of each subgroup's last lane: over those before this one, if any, and over all."""
    parts = scratch_array(dtype_of(part), static(-(-block_size() // subgroup_size())))
    if lane_index() == lanes_present() - 1:
        parts[_subgroup_index()] = part
    sync_block()
    total = parts[0]
    before = total
    for other in range(1, _subgroups_present()):
        before = select(other == _subgroup_index(), total, before)
        total = op(total, parts[other])
    sync_block()
    return before, total


def reduce(value, op):
    part = Group.whole().reduce(value, op)
    return part if has_one_subgroup() else across_subgroups(part, op)[1]


def scan(value, op, identity=None) -> tuple:
    """This thread's prefix, which leaves out its own value if there is an `identity`, and the block's total."""
    group = Group.whole()
    inclusive = group.inclusive_scan(value, op)
    prefix = inclusive if identity is None else group.shifted(inclusive, identity)
    if has_one_subgroup():
        return prefix, group.read(inclusive, lanes_present() - 1)
    before, total = across_subgroups(inclusive, op)
    return select(_subgroup_index() == 0, prefix, cast(op(before, prefix), dtype_of(prefix))), total


@func
def take_place(digit, is_taking, bits: Template, counters: Template):
    """What `counters[digit]` holds if the threads that are taking each add one to it, in order."""
    place = i32(0)
    if static(block_size() == 1):
        if is_taking:
            place = counters[digit]
            counters[digit] = place + 1
    else:
        group = Group.whole()
        peers = group.ballot(is_taking)
        for bit in static(range(bits)):
            is_set = (digit >> bit) & 1 != 0
            votes = group.ballot(is_set)
            peers &= select(is_set, votes, ~votes)
        ahead = _count(peers & ((u64(1) << group.lane) - u64(1)))
        for turn in range(_subgroups_present()):
            if turn == _subgroup_index() and is_taking and ahead == 0:
                place = counters[digit]
                counters[digit] = place + _count(peers)
            sync_block()
        place = group.read(place, _count(~peers & (peers - u64(1)))) + ahead
    return place


def _count(bits):
    return i32(apply("popcount", bits))
