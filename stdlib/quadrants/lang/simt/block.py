"""The threads of a block."""

from _qdc import (
    apply,
    block_index,
    block_size,
    cast,
    fence,
    shared_array,
    static,
    sync_block,
    thread_index,
    threads_present,
)
from quadrants._arrays import for_each_axis
from quadrants._decorators import func
from quadrants.types import MatrixType, Template, i32, u32

from . import _team
from ._group import Group
from ._monoids import ADD, MAX, MIN, Monoid

sync, thread_idx = sync_block, thread_index


class SharedArray:
    """An array that the threads of a block share, with unspecified contents at first."""

    def __new__(cls, shape, dtype):
        dtype, element = (dtype.dtype, dtype.get_shape()) if isinstance(dtype, MatrixType) else (dtype, ())
        return shared_array(dtype, element, for_each_axis(shape))


def global_thread_idx():
    """How many iterations of the loop come before this one."""
    return i32(block_index()) * i32(block_size()) + thread_index()


def mem_fence() -> None:
    fence("block")


mem_sync = mem_fence


def sync_count_nonzero(predicate):
    count = i32(apply("popcount", Group.whole().ballot(predicate)))
    if not _team.has_one_subgroup():
        return _team.across_subgroups(count, ADD)[1]
    sync_block()
    return count


def sync_any_nonzero(predicate):
    return i32(sync_count_nonzero(predicate) != 0)


def sync_all_nonzero(predicate):
    return i32(sync_count_nonzero(predicate) == threads_present())


def _require_block_of(block_dim) -> None:
    if block_dim != block_size():
        raise ValueError(f"`block_dim` is {block_dim} here, but this loop's blocks have {block_size()} threads")


def _operand(value, block_dim: int, dtype):
    _require_block_of(block_dim)
    return cast(value, dtype)


def reduce_all(value, block_dim: int, op, dtype):
    return _team.reduce(_operand(value, block_dim, dtype), op)


def inclusive_scan(value, block_dim: int, op, dtype):
    return _team.scan(_operand(value, block_dim, dtype), op)[0]


def exclusive_scan(value, block_dim: int, op, identity, dtype):
    return _team.scan(_operand(value, block_dim, dtype), op, cast(identity, dtype))[0]


def _with(op: Monoid) -> tuple:
    return (
        lambda value, block_dim, dtype: reduce_all(value, block_dim, op, dtype),
        lambda value, block_dim, dtype: inclusive_scan(value, block_dim, op, dtype),
        lambda value, block_dim, dtype: exclusive_scan(value, block_dim, op, op.identity(dtype), dtype),
    )


reduce_all_add, inclusive_add, exclusive_add = _with(ADD)
reduce_all_min, inclusive_min, exclusive_min = _with(MIN)
reduce_all_max, inclusive_max, exclusive_max = _with(MAX)
reduce, reduce_add, reduce_min, reduce_max = reduce_all, reduce_all_add, reduce_all_min, reduce_all_max


def radix_rank_match_atomic_or(key, block_dim: int, radix_bits: int, bit_start, num_bits: int, bins, excl_prefix):
    """The key's place in a stable sort of the block's keys by one digit. It counts each digit in `bins`."""
    _require_block_of(block_dim)
    if block_dim != 1 << radix_bits or not 0 <= num_bits <= radix_bits:
        raise ValueError("`block_dim` must be `1 << radix_bits`, and `num_bits` at most `radix_bits`")
    return _rank(i32((u32(key) >> bit_start) & u32(2**num_bits - 1)), num_bits, bins, excl_prefix)


@func
def _rank(digit, bits: Template, bins: Template, excl_prefix: Template):
    # A last block that is not full has fewer threads than digits.
    rounds = (static(block_size()) + threads_present() - 1) // threads_present()
    sync_block()
    for step in range(rounds):
        own = step * threads_present() + thread_index()
        if own < block_size():
            bins[own] = 0
    sync_block()
    place = _team.take_place(digit, True, bits, bins)
    before = i32(0)
    for step in range(rounds):
        own = step * threads_present() + thread_index()
        prefix, total = _team.scan(bins[own] if own < block_size() else i32(0), ADD, i32(0))
        if own < block_size():
            excl_prefix[own] = before + prefix
        before += total
    sync_block()
    return excl_prefix[digit] + place
