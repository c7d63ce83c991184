"""Reductions, scans, selection and sorting over whole arrays. Each is a func that holds parallel loops.

Invariant: none needs more scratch than Quadrants' own, so the host may size it by Quadrants' rules.
"""

from quadrants._refusals import refuse

from ._runs import reduce_by_key_add as reduce_by_key_add
from ._runs import select as select
from ._scan import exclusive_scan_add as exclusive_scan_add
from ._scan import exclusive_scan_max as exclusive_scan_max
from ._scan import exclusive_scan_min as exclusive_scan_min
from ._scan import reduce_add as reduce_add
from ._scan import reduce_max as reduce_max
from ._scan import reduce_min as reduce_min
from ._scratch import exclusive_scan_scratch_slots as exclusive_scan_scratch_slots
from ._scratch import reduce_by_key_scratch_slots as reduce_by_key_scratch_slots
from ._scratch import reduce_scratch_slots as reduce_scratch_slots
from ._scratch import select_scratch_slots as select_scratch_slots
from ._scratch import sort_scratch_slots as sort_scratch_slots
from ._sort import sort as sort


def __getattr__(name: str):
    if name in ("parallel_sort", "PrefixSumExecutor"):
        refuse("the deprecated algorithms", f"qd.algorithms.{name}")
    raise AttributeError(name)
