"""A program that mypy accepts, and that then runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, assert_type, cast

import numpy as np
import numpy.typing as npt
import qdc

if TYPE_CHECKING:
    import awkward
    import gradients
    import scene

Vector = np.ndarray[tuple[int], np.dtype[np.float32]]


@dataclass
class State:
    position: npt.NDArray[np.float32]
    velocity: qdc.Array[tuple[int, int], np.float32]


m = cast("scene.Module", qdc.load("scene.qdb"))

state = State(np.zeros((4, 3), np.float32), m.array(np.ones((4, 3), np.float32)))
m.drift({"state": state, "dt": 0.5})
m.drift(world={"state": {"position": state.position, "velocity": m.zeros((4, 3), np.float32)}, "dt": 1})
assert state.position.sum() == 6

trace, is_tall, along = m.measure(np.ones((2, 2)), [[1, 0], [0, 2]], (1, 2.0, np.float32(3)))
assert (assert_type(trace, float), assert_type(is_tall, bool), assert_type(along, Vector)[2]) == (3, True, 3)

body = m.heaviest({"spin": {"axis": [0, 0, 1], "rate": 2}, "tag": True})
assert assert_type(m.heaviest(body).spin.rate, float) == 2
assert assert_type(m.settle(0.1), int) == m.settle(0.1, limit=np.int64(100)) == 100

assert_type(m.heights.to_numpy(copy=False), np.ndarray[tuple[int, int], np.dtype[np.float32]])
assert_type(m.steps, "qdc.Field[tuple[()], np.int64]")
m.drift({"state": {"position": m.bodies.spin.axis, "velocity": m.heights}, "dt": 1})
m.sync()
assert_type(m.soil.rain, "qdc.Field[tuple[()], np.float64]")

extents: "scene.Extents" = {"rows": 5}
assert qdc.load("scene.qdb", extents=extents).heights.shape == (5, 3)

odd = cast("awkward.Module", qdc.load("awkward.qdb"))
assert assert_type(odd.sync(3), int) == odd.ordered(self=2) == 3
assert assert_type(odd.np({"class": 1, 'a "b"': 2, "int": 3, "typing": 4, "fill": 5}).int, int) == 3
odd.tuple(np.zeros(1, np.bool_), {"Module": 1})
assert odd.zeros.shape == odd.property.shape == (2,) and odd.qdc.fill.shape == (1,) and odd.größe() == 1.5

g = cast("gradients.Module", qdc.load("gradients.qdb"))
g.start.fill(1)
with qdc.Tape(loss=g.loss, validation=True):
    assert assert_type(g.rollout(steps=0), int) == 2
line = g.zeros(3, np.float64, needs_grad=True)
g.total.grad(line, g.loss)
g.beads.mass.grad.fill(0)
assert (g.start.grad[0], line.grad[0], g.layer_grad()) == (2, 1, 7)

flag = np.ones((), np.int32)
assert m.pausing(flag).yielded and m.pausing.resume(flag, from_checkpoint=1).checkpoint == 1

# With no stub, any export is allowed.
assert qdc.load("scene.qdb").settle(1) == 100
