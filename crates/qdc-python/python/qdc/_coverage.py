"""Saves the counts of bundles that were built with `--coverage`, and adds them to coverage.py's data."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any

# Each saves a module's counts and gives their LCOV. With it is the `coverage.Coverage` that was running at the load.
_savers: list[tuple[Callable[[], str], Any]] = []


def follow(saver: Callable[[], str]) -> None:
    if not _savers:
        atexit.register(save)
    package = sys.modules.get("coverage")
    _savers.append((saver, package and package.Coverage.current()))


def save() -> None:
    """Save what every module has counted since the last time. This also happens at exit."""
    for saver, measurement in _savers:
        tracefile = saver()
        if measurement is not None:
            add(tracefile, measurement.get_data(), measurement)


def add(tracefile: str, data: Any, measurement: Any) -> None:
    """Add the LCOV that qdc writes to a `CoverageData`, as the options of `measurement` ask."""
    arcs = _arcs(tracefile)
    if measurement.get_option("run:relative_files"):
        arcs = {os.path.relpath(path): each for path, each in arcs.items()}
    if measurement.get_option("run:branch"):
        data.add_arcs(arcs)
    else:
        data.add_lines({path: {start for start, end in each if start == end} for path, each in arcs.items()})


def _arcs(tracefile: str) -> dict[str, set[tuple[int, int]]]:
    """The jumps that were taken in each file. To coverage.py, one from a line to itself says only that it ran."""
    files: dict[str, set[tuple[int, int]]] = {}
    arcs: set[tuple[int, int]] = set()
    for record in tracefile.splitlines():
        kind, _, rest = record.partition(":")
        if kind == "SF":
            arcs = files.setdefault(os.path.realpath(rest), set())
        elif kind == "DA":
            line, count = map(int, rest.split(","))
            arcs.update([(line, line)] if count else [])
        elif kind == "BRDA":
            line, leaves, target, count = map(int, rest.split(","))
            arcs.update([(line, -target if leaves else target)] if count else [])
    return files
