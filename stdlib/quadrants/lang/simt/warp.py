"""CUDA's names for a group of 32 lanes. `subgroup` has the rest of what they do, for every device."""

from _qdc import cast, constant_of, subgroup_size
from quadrants._refusals import refuse
from quadrants.types import u32

from . import subgroup
from ._group import WARP


def sync(mask) -> None:
    if constant_of(cast(mask, u32)) != 2**WARP - 1:
        refuse("a barrier for only some lanes of a warp", "qd.simt.warp.sync")
    if subgroup_size() < WARP:
        refuse(f"a warp on a device whose subgroups have {subgroup_size()} lanes", "qd.simt.warp.sync")
    subgroup.sync()


def __getattr__(name: str):
    refuse("CUDA's own warp operations", f"qd.simt.warp.{name}")
