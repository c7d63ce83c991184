"""The lanes of a subgroup. Each `_tiled` form works within aligned groups of `2 ** log2_size` lanes."""

import _qdc
from _qdc import fence, select, subgroup_size
from quadrants.types import i32, u32

from ._group import WARP, Group, lane_index
from ._monoids import ADD, AND, MAX, MIN, MUL, OR, XOR, Monoid

group_size = subgroup_size


def invocation_id():
    _qdc.ask_for_lane()
    return lane_index()


def log2_group_size() -> int:
    return subgroup_size().bit_length() - 1


def elect():
    return i32(lane_index() == 0)


def sync() -> None:
    """Half of 64 lanes may come alone. A GPU has one barrier for any group, which holds all the lanes that come."""
    _qdc.sync_lanes(min(Group.widest().width, WARP))


def mem_fence() -> None:
    fence("block")


def shuffle(value, index):
    return Group.widest().read(value, index)


def shuffle_xor(value, mask):
    return shuffle(value, lane_index() ^ i32(mask))


def shuffle_up(value, offset):
    """A lane with none so far below it gets its own value."""
    lane = lane_index()
    return shuffle(value, select(u32(offset) <= u32(lane), lane - i32(offset), lane))


def shuffle_down(value, offset):
    """A lane with none so far above it gets its own value."""
    lane = lane_index()
    return shuffle(value, select(u32(offset) < u32(_qdc.lanes_present() - lane), lane + i32(offset), lane))


def broadcast_first(value):
    return shuffle(value, 0)


def ballot(predicate):
    return Group.widest().ballot(predicate)


def ballot_first_n(predicate, n: int):
    if not isinstance(n, int) or not 1 <= n <= 32:
        raise ValueError("`n` must be a number from 1 to 32 that is known while compiling")
    return u32(ballot(predicate)) & u32(2**n - 1)


def lanemask_eq(lane_id):
    return u32(1) << u32(lane_id)


def lanemask_lt(lane_id):
    return lanemask_eq(lane_id) - u32(1)


def lanemask_le(lane_id):
    return lanemask_lt(lane_id) | lanemask_eq(lane_id)


def lanemask_gt(lane_id):
    return ~lanemask_le(lane_id)


def lanemask_ge(lane_id):
    return ~lanemask_lt(lane_id)


def _vote(method) -> tuple:
    return (
        lambda predicate: method(Group.whole(), predicate),
        lambda predicate, log2_size: method(Group.of(log2_size), predicate),
    )


def _combination(method, op: Monoid) -> tuple:
    return (
        lambda value: method(Group.whole(), value, op),
        lambda value, log2_size: method(Group.of(log2_size), value, op),
    )


def _segmented(op: Monoid) -> tuple:
    return (
        lambda value, head_flag: Group.whole().segmented_scan(value, head_flag, op),
        lambda value, head_flag, log2_size: Group.of(log2_size).segmented_scan(value, head_flag, op),
    )


def all_equal(value):
    return Group.whole().all_equal(value)


def all_equal_tiled(value, log2_size: int):
    return Group.of(log2_size).all_equal(value)


def bitonic_sort_kv(key, value) -> tuple:
    return Group.whole().sort(key, value)


def bitonic_sort_kv_tiled(key, value, log2_size: int) -> tuple:
    return Group.of(log2_size).sort(key, value)


all_true, all_true_tiled = _vote(Group.all_true)
any_true, any_true_tiled = _vote(Group.any_true)

reduce_all_add, reduce_all_add_tiled = reduce_add, reduce_add_tiled = _combination(Group.reduce, ADD)
reduce_all_min, reduce_all_min_tiled = reduce_min, reduce_min_tiled = _combination(Group.reduce, MIN)
reduce_all_max, reduce_all_max_tiled = reduce_max, reduce_max_tiled = _combination(Group.reduce, MAX)

segmented_reduce_add, segmented_reduce_add_tiled = _segmented(ADD)
segmented_reduce_min, segmented_reduce_min_tiled = _segmented(MIN)
segmented_reduce_max, segmented_reduce_max_tiled = _segmented(MAX)

inclusive_add, inclusive_add_tiled = _combination(Group.inclusive_scan, ADD)
inclusive_mul, inclusive_mul_tiled = _combination(Group.inclusive_scan, MUL)
inclusive_min, inclusive_min_tiled = _combination(Group.inclusive_scan, MIN)
inclusive_max, inclusive_max_tiled = _combination(Group.inclusive_scan, MAX)
inclusive_and, inclusive_and_tiled = _combination(Group.inclusive_scan, AND)
inclusive_or, inclusive_or_tiled = _combination(Group.inclusive_scan, OR)
inclusive_xor, inclusive_xor_tiled = _combination(Group.inclusive_scan, XOR)

exclusive_add, exclusive_add_tiled = _combination(Group.exclusive_scan, ADD)
exclusive_mul, exclusive_mul_tiled = _combination(Group.exclusive_scan, MUL)
exclusive_min, exclusive_min_tiled = _combination(Group.exclusive_scan, MIN)
exclusive_max, exclusive_max_tiled = _combination(Group.exclusive_scan, MAX)
exclusive_and, exclusive_and_tiled = _combination(Group.exclusive_scan, AND)
exclusive_or, exclusive_or_tiled = _combination(Group.exclusive_scan, OR)
exclusive_xor, exclusive_xor_tiled = _combination(Group.exclusive_scan, XOR)

broadcast, barrier, memory_barrier, ballot_full_subgroup = shuffle, sync, mem_fence, ballot
