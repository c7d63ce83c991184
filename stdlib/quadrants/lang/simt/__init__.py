"""How the iterations of a parallel loop work together.

A loop that uses any of this runs in blocks of `block_dim` consecutive iterations, its threads, and each block in
subgroups of consecutive threads, its lanes.

Invariant: a thread past the end of the loop does not exist. Nothing waits for it, and no result counts it.
"""

from . import block as block
from . import grid as grid
from . import subgroup as subgroup
from . import warp as warp
from ._tile import Tile16x16 as Tile16x16
from ._tile import Tile32x32 as Tile32x32
