"""Teaches a soft body to walk to a flag, and draws its loss and its motion before and after."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import numpy.typing as npt
import qdc
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    import walker

DISTANCE, FIRST_RATE = 20.0, 0.06


@dataclass
class Motion:
    """Indexed by step, column and row."""

    position: npt.NDArray[np.float32]
    strain: npt.NDArray[np.float32]


def train(m: "walker.Module", iterations: int) -> list[float]:
    """Gives the loss before each iteration, and after the last."""
    losses = []
    for done in range(iterations):
        m.differentiate(DISTANCE)
        losses.append(m.loss[None])
        m.descend(done + 1, FIRST_RATE * (1 - done / iterations))
    m.differentiate(DISTANCE)
    return [*losses, m.loss[None]]


def record(m: "walker.Module") -> Motion:
    m.rollout(DISTANCE)
    return Motion(m.position.to_numpy(), m.strain.to_numpy().mean(axis=-1))


def draw_motion(axes: Axes, title: str, motion: Motion, is_body: npt.NDArray[np.bool_]) -> None:
    is_cell = is_body[:-1, :-1] & is_body[1:, :-1] & is_body[:-1, 1:] & is_body[1:, 1:]
    for step, alpha in [(0, 0.3), (-1, 1)]:
        x, y = np.moveaxis(motion.position[step], -1, 0)
        strain = np.ma.masked_array(motion.strain[step, :-1, :-1], ~is_cell)
        axes.pcolor(x, y, strain, cmap="coolwarm_r", norm=CenteredNorm(halfrange=0.05), edgecolors="0.2", alpha=alpha)
    axes.plot(*motion.position[:, is_body].mean(axis=1).T, color="black")
    flag = DISTANCE + (len(is_body) - 1) / 2
    axes.fill([flag, flag, flag + 2, flag], [0, 8, 7.3, 6.6], color="seagreen", zorder=0)
    axes.axhspan(-1, 0, color="0.6")
    axes.set(title=title, aspect="equal", xlim=(-2, DISTANCE + len(is_body) + 2), ylim=(-0.5, 8.5))
    axes.set_axis_off()


def draw(losses: list[float], before: Motion, after: Motion, is_body: npt.NDArray[np.bool_]) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    axes = figure.subplot_mosaic("LB;LA", width_ratios=[1, 1.8])
    axes["L"].semilogy(losses)
    axes["L"].set(xlabel="Iteration", ylabel="Mean square distance from the goal")
    axes["L"].xaxis.set_major_locator(MaxNLocator(integer=True))
    draw_motion(axes["B"], "Before", before, is_body)
    draw_motion(axes["A"], "After", after, is_body)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("picture", type=Path, help="a .png, .jpg or .svg to write")
    parser.add_argument("--iterations", type=int, default=40)
    parser.add_argument("--arch", default="cpu")
    arguments = parser.parse_args()
    if arguments.iterations < 1:
        parser.error("--iterations must be at least 1")
    m = cast("walker.Module", qdc.load(arguments.bundle, arguments.arch))
    m.gait.from_numpy(np.random.default_rng(0).normal(0, 0.3, m.gait.to_numpy().shape).astype(np.float32))
    before = record(m)
    losses = train(m, arguments.iterations)
    draw(losses, before, record(m), m.is_body.to_numpy() != 0).savefig(arguments.picture)
    print(f"The loss fell from {losses[0]:.3g} to {losses[-1]:.3g}.")


if __name__ == "__main__":
    main()
