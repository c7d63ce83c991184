"""Mistakes, each with the error that mypy must find. In strict mode it reports an `ignore` that was not needed."""

from dataclasses import dataclass
from typing import cast

import gradients
import numpy as np
import numpy.typing as npt
import qdc
import scene


@dataclass
class Doubles:
    position: npt.NDArray[np.float64]
    velocity: npt.NDArray[np.float64]


m = cast(scene.Module, qdc.load("scene.qdb"))
grid, turn, along = np.ones((2, 2)), [[1, 0], [0, 1]], [1, 2, 3]
singles, row = np.ones((2, 2), np.float32), np.ones(2)

m.measure(singles, turn, along)  # type: ignore[arg-type]
m.measure(row, turn, along)  # type: ignore[arg-type]
m.measure(m.heights, turn, along)  # type: ignore[arg-type]
m.measure([[1.0]], turn, along)  # type: ignore[arg-type]
m.measure(grid, along, along)  # type: ignore[arg-type]
m.measure(grid, turn, 1.0)  # type: ignore[arg-type]
m.measure(grid, turn)  # type: ignore[call-arg]
m.settle(0.1, 2.5)  # type: ignore[arg-type]
m.settle("small")  # type: ignore[arg-type]
m.settle(0.1, limits=2)  # type: ignore[call-arg]
m.drift({"dt": 0.1})  # type: ignore[arg-type]
m.drift({"state": Doubles(grid, grid), "dt": 0.1})  # type: ignore[arg-type]
m.drift(Doubles(grid, grid))  # type: ignore[arg-type]
m.drfit()  # type: ignore[attr-defined]
m.bodies.spin.speed.fill(0)  # type: ignore[attr-defined]
m.heights = m.heights  # type: ignore[misc]
body = m.heaviest(m.bodies[0])
body.tag = 1  # type: ignore[misc]
text: str = body.spin.rate  # type: ignore[assignment]
qdc.load("scene.qdb").sync(1)  # type: ignore[call-arg]
extents: scene.Extents = {"row": 5}  # type: ignore[typeddict-unknown-key]

g = cast(gradients.Module, qdc.load("gradients.qdb"))
g.step.grad(0.5)  # type: ignore[arg-type]
g.tally.grad()  # type: ignore[attr-defined]
g.square_in_place.checked()  # type: ignore[attr-defined]
g.total.grad(g.start.grad, g.start.grad)  # type: ignore[arg-type]
