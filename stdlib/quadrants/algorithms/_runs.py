"""The algorithms that pack their results together, at places that a scan of flags gives."""

from _qdc import cast, lanes_present
from quadrants._decorators import func
from quadrants.lang.simt._group import Group
from quadrants.lang.simt._monoids import ADD
from quadrants.types import Template, i32

from ._chunks import Series


@func(requires_top_level=True)
def select(arr: Template, flags: Template, out: Template, num_out: Template, scratch: Template, n, log256_max_n):
    _select(arr, flags, out, num_out, scratch, n)


def _select(arr, flags, out, num_out, scratch, n) -> None:
    @func
    def keep(index, is_item, place, is_kept):
        if is_kept:
            out[place] = arr[index]

    kept = Series(n, lambda index: flags[index] != 0, ADD, i32, scratch)
    kept.total_each_chunk()
    kept.scan(keep, num_out)


@func(requires_top_level=True)
def reduce_by_key_add(
    keys_in: Template, values_in: Template, keys_out: Template, values_out: Template, num_runs: Template,
    scratch: Template, n, value_dtype: Template, log256_max_n,
):  # fmt: skip
    _sum_runs(keys_in, values_in, keys_out, values_out, num_runs, scratch, n, value_dtype)


def _sum_runs(keys_in, values_in, keys_out, values_out, num_runs, scratch, n, dtype) -> None:
    @func
    def is_head(index):
        return index == 0 or keys_in[index] != keys_in[index - 1]

    @func
    def begin_run(index, is_item, run, is_first):
        if is_first:
            keys_out[run] = keys_in[index]
            values_out[run] = 0

    @func
    def add_to_run(index, is_item, runs_before, is_first):
        """Of the lanes in a run, only the last makes an atomic."""
        group = Group.whole()
        total = group.segmented_scan(cast(values_in[index], dtype) if is_item else cast(0, dtype), is_first, ADD)
        is_followed = group.read(is_item and not is_first, group.lane + 1) and group.lane + 1 < lanes_present()
        if is_item and not is_followed:
            values_out[runs_before + is_first - 1] += total

    heads = Series(n, is_head, ADD, i32, scratch)
    heads.total_each_chunk()
    heads.scan(begin_run, num_runs)
    heads.scan(add_to_run)
