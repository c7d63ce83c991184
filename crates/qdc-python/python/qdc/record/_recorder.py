"""Watches each launch: which entry it is, what the host did since the last one, and what it did itself.

Invariant: unless kernels are skipped, the script computes what it would have without the recorder.
"""

import contextlib
import inspect
import threading
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from qdc.record import _quadrants
from qdc.record._hooks import Launch, watching
from qdc.record._log import Contents, Log, RecordingError, bits_of
from qdc.record._terms import element_type
from qdc.record._wrapper import Entry, Parameter, Wrapper


class Recorder(contextlib.ExitStack):
    def __init__(self, folder: Path, step_function: str | None, skipped: list[str]) -> None:
        super().__init__()
        self._folder, self._step_function = folder, step_function
        self._step_frame: FrameType | None = None
        self._wrapper, self._log = Wrapper(), Log(folder)
        self._lock = threading.RLock()
        self.callback(self._log.close)
        self.enter_context(watching(self._launch, lambda name: any(fnmatchcase(name, it) for it in skipped)))

    def finish(self, script: str) -> str:
        """Writes the recording, and says what it holds."""
        launches, steps = len(self._log.launches), len(self._log.steps)
        if not launches:
            raise RecordingError(f"{script} launched no kernel of Quadrants")
        if self._step_function is not None and not steps:
            raise RecordingError(f"no kernel was launched within a function called `{self._step_function}`")
        self._wrapper.write(self._folder, script)
        self._log.finish()
        return f"{launches} launches of {len(self._wrapper)} entries" + (f", with {steps} steps," if steps else "")

    def _launch(self, launch: Launch) -> Any:
        with self._lock:
            passed = _passed(launch)
            entry = self._wrapper.entry_for(launch, {position: it for position, (it, _) in passed.items()})
            readers = dict(passed.values())
            inputs = {parameter: read().copy() for parameter, read in readers.items()}
            before = self._log.changes(_contents(entry))
            result = launch.run() if launch.run else None
            arguments = [
                {
                    "shape": given.shape,
                    "before": self._log.whole(given),
                    "after": self._log.patch(bits_of(given), bits_of(readers[parameter]())),
                }
                for parameter, given in inputs.items()
            ]
            self._count_step()
            self._log.launches.append(
                {
                    "entry": entry.name,
                    **({} if launch.run else {"skipped": True}),
                    "arguments": arguments,
                    "before": before,
                    "after": self._log.changes(_contents(entry)),
                    "results": self._log.whole(np.array(_quadrants.numbers(result), np.float64)),
                }
            )
            return result

    def _count_step(self) -> None:
        frames = [it for it in _frames() if self._step_function in _names_of(it)]
        if not frames:
            return
        position = len(self._log.launches)
        if frames[-1] is not self._step_frame:
            self._step_frame = frames[-1]
            self._log.steps.append([position, position])
        self._log.steps[-1][1] = position + 1


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _names_of(frame: FrameType) -> tuple[str, str]:
    return frame.f_code.co_name, getattr(frame.f_code, "co_qualname", "")


def _contents(entry: Entry) -> Iterator[tuple[str, Contents]]:
    return ((name, _quadrants.contents(array)) for name, array in entry.arrays.items())


def _passed(launch: Launch) -> dict[int, tuple[Parameter, Callable[[], Contents]]]:
    """The numbers and the host's arrays among the arguments, by position, each with a way to read it."""
    passed: dict[int, tuple[Parameter, Callable[[], Contents]]] = {}
    for position, ((name, annotation), value) in enumerate(zip(launch.parameters, launch.arguments, strict=True)):
        # No declaration's name ends as a parameter's does.
        name = f"{name}_"
        if (numeric := _quadrants.number_type(annotation)) is not None:
            passed[position] = Parameter(name, element_type(*numeric)), _number_reader(value, *numeric)
        elif _quadrants.takes_host_array(annotation) and _quadrants.is_host_array(value):
            earlier = (it for at, it in passed.items() if launch.arguments[at] is value)
            passed[position] = next(earlier, None) or _host_array(name, annotation, value)
    return passed


def _number_reader(value: Any, dtype: Any, shape: tuple[int, ...]) -> Callable[[], Contents]:
    entries = value.to_numpy() if hasattr(value, "to_numpy") else value
    return np.asarray(entries).astype(_quadrants.to_numpy_type(dtype)).reshape(shape).copy


def _host_array(name: str, annotation: Any, value: Any) -> tuple[Parameter, Callable[[], Contents]]:
    contents = _quadrants.host_contents(value)
    stated = getattr(annotation, "dtype", None)
    rank = contents.ndim - (stated.ndim if isinstance(stated, _quadrants.MatrixType) else 0)
    element = element_type(_quadrants.to_quadrants_type(contents.dtype), contents.shape[rank:])
    return Parameter(name, f"qd.types.NDArray[{element}, {rank}]"), lambda: _quadrants.host_contents(value)
