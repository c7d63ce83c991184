"""The command line.

Invariant: the folder is written whole or not at all, and nothing but an earlier recording is replaced.
"""

import argparse
import importlib.util
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

from qdc.record._log import MANIFEST, RecordingError


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m qdc.record", description="Run a script under Quadrants, and record it for `qdc replay`."
    )
    parser.add_argument("-o", dest="out", metavar="DIR", type=Path, required=True, help="where to write the recording")
    parser.add_argument("--step", metavar="FUNCTION", help="count each call of this as a step, as in --step Scene.step")
    parser.add_argument(
        "--skip",
        metavar="PATTERN",
        action="append",
        default=[],
        help="put the kernels whose names match in the wrapper, but neither compile nor run them; may be repeated",
    )
    parser.add_argument("script", metavar="SCRIPT", type=Path)
    parser.add_argument("arguments", metavar="...", nargs=argparse.REMAINDER, help="the script's own arguments")
    return parser.parse_args()


def _run(script: Path, arguments: list[str]) -> None:
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        runpy.run_path(str(script.resolve()), run_name="__main__")
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise


def _record(out: Path, step: str | None, skipped: list[str], script: Path, arguments: list[str]) -> str:
    if importlib.util.find_spec("quadrants") is None:
        raise RecordingError("a script is recorded under Quadrants, which is not installed")
    if not script.is_file():
        raise RecordingError(f"there is no file {script}")
    if out.exists() and not (out / MANIFEST).is_file() and (out.is_file() or any(out.iterdir())):
        raise RecordingError(f"{out} is in the way: it is neither an empty folder nor a recording")
    from qdc.record._recorder import Recorder

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        folder = Path(scratch, "new")
        folder.mkdir()
        with Recorder(folder, step, skipped) as recorder:
            _run(script, arguments)
            summary = recorder.finish(script.name)
        if out.exists():
            shutil.move(out, Path(scratch, "old"))
        folder.rename(out)
    return summary


def main() -> None:
    options = _arguments()
    try:
        summary = _record(options.out.resolve(), options.step, options.skip, options.script, options.arguments)
    except (RecordingError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"recorded {summary} in {options.out}", file=sys.stderr)


if __name__ == "__main__":
    main()
