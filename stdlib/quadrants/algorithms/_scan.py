"""Reductions and exclusive scans. For one `n` on one device, floats are always combined in the same order."""

from _qdc import scalar_type
from quadrants._decorators import func
from quadrants.lang.simt._monoids import ADD, MAX, MIN, Monoid, bits_of
from quadrants.types import Template

from ._chunks import Series


def _series(arr, scratch, n, op: Monoid, dtype) -> Series:
    if bits_of(dtype) < 32:
        raise TypeError(f"the algorithms take numbers of 32 or 64 bits, and not `{scalar_type(dtype)}`")
    series = Series(n, lambda index: arr[index], op, scalar_type(dtype), scratch)
    series.total_each_chunk()
    return series


def _storing_prefixes(out):
    @func
    def visit(index, is_item, prefix, number):
        if is_item:
            out[index] = prefix

    return visit


def _with(op: Monoid) -> tuple:
    @func(requires_top_level=True)
    def reduce(arr: Template, out: Template, scratch: Template, n, dtype: Template, log256_max_n: Template):
        _series(arr, scratch, n, op, dtype).store_total(out)

    @func(requires_top_level=True)
    def exclusive_scan(arr: Template, out: Template, scratch: Template, n, dtype: Template, log256_max_n: Template):
        _series(arr, scratch, n, op, dtype).scan(_storing_prefixes(out))

    return reduce, exclusive_scan


reduce_add, exclusive_scan_add = _with(ADD)
reduce_min, exclusive_scan_min = _with(MIN)
reduce_max, exclusive_scan_max = _with(MAX)
