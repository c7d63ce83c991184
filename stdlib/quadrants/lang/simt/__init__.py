"""How the iterations of a parallel loop work together.

A loop that uses any of this runs in blocks of `block_dim` consecutive iterations, its threads, and each block in
subgroups of consecutive threads, its lanes.

Invariant: a thread past the end of the loop does not exist. Nothing waits for it, and no result counts it.
"""

from quadrants._refusals import refuse

from . import block as block
from . import grid as grid
from . import subgroup as subgroup
from ._tile import Tile16x16 as Tile16x16
from ._tile import Tile32x32 as Tile32x32


def __getattr__(name: str):
    if name == "warp":
        refuse("CUDA's own warp operations", "qd.simt.warp")
    raise AttributeError(name)
