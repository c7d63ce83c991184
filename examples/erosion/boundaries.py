"""Three rules for where the land ends. Each is a bag with the same two members.

`neighbour` gives the cell one step away. Where there is none it gives a cell that is nearer, so that no water runs that
way and no soil creeps. `has_data` says which cells are part of the model.
"""

import quadrants as qd
from grid import nx, ny
from qdc.compose import Bag, constant, per_cell

everywhere = constant(1)
surveyed = per_cell(qd.u8, (ny, nx))


@qd.func
def wrap(index, length):
    return qd.select(index < 0, length - 1, qd.select(index == length, 0, index))


@qd.func
def across_edges(y, x, dy, dx):
    return wrap(y + dy, ny), wrap(x + dx, nx)


@qd.func
def within_edges(y, x, dy, dx):
    return qd.math.clamp(y + dy, 0, ny - 1), qd.math.clamp(x + dx, 0, nx - 1)


@qd.func
def within_survey(y, x, dy, dx):
    v, u = within_edges(y, x, dy, dx)
    return qd.select(surveyed[v, u], v, y), qd.select(surveyed[v, u], u, x)


periodic = Bag(neighbour=across_edges, has_data=everywhere)
closed = Bag(neighbour=within_edges, has_data=everywhere)
no_data = Bag(neighbour=within_survey, has_data=surveyed)
