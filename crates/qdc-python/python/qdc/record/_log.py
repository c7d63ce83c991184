"""Writes the launches, and what they and the host did to the arrays. docs/recordings.md has the format.

Invariant: applying an array's patches in order, to zeros, gives its exact bits at each launch.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
MANIFEST, PATCHES, WRAPPER, SOURCES = "recording.json", "patches.bin", "recording.qd.py", "sources"

Contents = NDArray[Any]


class RecordingError(BaseException):
    """It is no `Exception`, so that the script's own handlers let it through."""


class Log:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._patches = (folder / PATCHES).open("wb")
        self._latest: dict[str, Contents] = {}
        self.launches: list[dict[str, Any]] = []
        self.steps: list[list[int]] = []

    def changes(self, arrays: Iterable[tuple[str, Contents]]) -> dict[str, int]:
        """A patch for each of these that is not as it was last seen."""
        patches = {}
        for name, contents in arrays:
            new = bits_of(contents)
            if name not in self._latest:
                self._latest[name] = np.zeros_like(new)
            if not np.array_equal(self._latest[name], new):
                patches[name] = self.patch(self._latest[name], new)
                self._latest[name][:] = new
        return patches

    def patch(self, old: Contents, new: Contents) -> int:
        """Stores the runs of scalars that differ, and gives where."""
        if new.size >= 2**32:
            raise RecordingError("an array of 2**32 numbers or more cannot be recorded")
        differs = old != new
        edges = np.flatnonzero(np.diff(differs, prepend=False, append=False))
        position = self._patches.tell()
        self._patches.write(np.concatenate([[len(edges) // 2], edges]).astype("<u4").tobytes())
        self._patches.write(new[differs].tobytes())
        return position

    def whole(self, contents: Contents) -> int:
        bits = bits_of(contents)
        return self.patch(np.zeros_like(bits), bits)

    def finish(self) -> None:
        """One launch to a line, so that `grep` can read it."""
        launches = ",\n".join(json.dumps(launch) for launch in self.launches)
        text = f'{{"format": {FORMAT},\n"steps": {json.dumps(self.steps)},\n"launches": [\n{launches}\n]}}\n'
        (self._folder / MANIFEST).write_text(text, encoding="utf-8")
        self.close()

    def close(self) -> None:
        self._patches.close()


def bits_of(contents: Contents) -> Contents:
    """Flat and unsigned, so that a NaN equals itself."""
    return np.ascontiguousarray(contents).reshape(-1).view(f"<u{contents.itemsize}")
