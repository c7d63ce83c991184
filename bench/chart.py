"""Draw qdc's speed-up over Quadrants in the median step of each workload, from `compare.py --json`."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

BASELINES = {
    "quadrants": ("over Quadrants on NumPy arrays", "#8fbfe8"),
    "quadrants-own": ("over Quadrants on qd.ndarray", "#1b5e9e"),
}
BAR = 0.4
INK = "#1f2328"


def read_speedups(path: Path) -> dict[str, list[float]]:
    """For each workload, a ratio for each of BASELINES. The greatest come first, and their mean last."""
    speedups = {}
    for row in json.loads(path.read_text())["workloads"]:
        costs = row["costs"]
        # Leaving a workload out would flatter the mean.
        if missing := [engine for engine in (*BASELINES, "qdc") if engine not in costs]:
            raise SystemExit(f"{path}: {row['name']} failed, or was not run under {', '.join(missing)}")
        speedups[row["name"]] = [costs[engine]["step_ms"] / costs["qdc"]["step_ms"] for engine in BASELINES]
    means = [geometric_mean(column) for column in zip(*speedups.values(), strict=True)]
    return dict(sorted(speedups.items(), key=lambda item: -item[1][-1])) | {"geometric mean": means}


def label(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}×"


def draw(speedups: dict[str, list[float]]) -> Figure:
    # An opaque background reads the same on a light page and a dark one.
    figure = Figure(figsize=(8, 1.3 + 0.34 * len(speedups)), layout="constrained", facecolor="white")
    axes = figure.subplots()
    rows = [*range(len(speedups) - 1), len(speedups) - 0.5]
    for index, (title, colour) in enumerate(BASELINES.values()):
        ratios = [each[index] for each in speedups.values()]
        places = [row + (index - 0.5) * BAR for row in rows]
        # Bars grow from 1, since a logarithmic axis has no zero.
        bars = axes.barh(places, [ratio - 1 for ratio in ratios], BAR, left=1, color=colour, label=title)
        axes.bar_label(bars, [label(ratio) for ratio in ratios], padding=3, fontsize=8, color=INK)
    everything = [1.0, *(ratio for each in speedups.values() for ratio in each)]
    axes.set_xscale("log")
    axes.set_xlim(min(everything) / 1.6, max(everything) * 1.6)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("qdc's speed-up in the median step (logarithmic; left of the line is slower)")
    axes.set_yticks(rows, list(speedups))
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.set_ylim(rows[-1] + 0.7, -0.7)
    axes.axvline(1, color=INK, linewidth=1)
    axes.grid(axis="x", color="#e6e8eb")
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(BASELINES), frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="measurements of the engines quadrants, quadrants-own and qdc")
    parser.add_argument("output", type=Path, help="an .svg or .png file")
    args = parser.parse_args()
    # A fixed salt and no date make the same measurements give the same bytes.
    with rc_context({"svg.hashsalt": "qdc"}):
        draw(read_speedups(args.json)).savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
