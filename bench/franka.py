"""Compares qdc with Quadrants on Genesis's rigid-body step: franka.py QDC STEP_EXAMPLE

Quadrants' times are those spent inside the launches of Genesis's kernels, so Genesis's host code counts for neither.
"""

import json
import os
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

SCENE = Path(__file__).parents[1] / "tests" / "real" / "scenes" / "franka.py"
STEPS, ENVIRONMENTS, ROUNDS = 100, 256, 3
THREADS = str(os.cpu_count())
SETTINGS = {
    "as Genesis sets it up": {},
    "with every core": {"GS_PARA_LEVEL": "2", "QD_NUM_THREADS": THREADS},
    "with every core, on fields": {"GS_PARA_LEVEL": "2", "QD_NUM_THREADS": THREADS, "GS_ENABLE_NDARRAY": "0"},
}


def time_quadrants() -> None:
    """Prints the seconds of each specialisation's first launch, in all, and of the median step."""
    from quadrants.lang.kernel import Kernel

    call, times = Kernel.__call__, defaultdict(list)

    def timed(kernel: Any, *ordered: Any, **named: Any) -> Any:
        start = time.perf_counter()
        result = call(kernel, *ordered, **named)
        if kernel.func.__module__.startswith("genesis"):
            times[kernel._last_launch_key].append(time.perf_counter() - start)
        return result

    Kernel.__call__ = timed
    sys.argv = [str(SCENE), str(STEPS), str(ENVIRONMENTS)]
    runpy.run_path(str(SCENE), run_name="__main__")
    steps = [sum(it) for it in zip(*(it[1 - STEPS :] for it in times.values() if len(it) >= STEPS), strict=True)]
    print(json.dumps([sum(it[0] for it in times.values()), statistics.median(steps)]))


def run(*command: object, **environment: str) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | environment)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def compare(qdc: str, step: str, folder: Path) -> None:
    recording, bundle = folder / "franka", folder / "franka.qdb"
    run(sys.executable, "-m", "qdc.record", "-o", recording, "--step", "Scene.step", SCENE, STEPS, ENVIRONMENTS)
    print(f"{'':40}{'compile s':>10}{'first step ms':>15}{'step ms':>10}")
    for name, setting in SETTINGS.items():
        # The first round fills the cache, which the others use.
        cached = setting | {"QD_OFFLINE_CACHE_FILE_PATH": str(folder / name)}
        rounds = [json.loads(run(sys.executable, __file__, **cached).splitlines()[-1]) for _ in range(ROUNDS)]
        cold, median = rounds[0][0], statistics.median(it[1] for it in rounds) * 1e3
        print(f"{'Quadrants, ' + name:40}{cold:10.1f}{'':15}{median:10.2f}")
    for name, target, threads in [("one thread", "cpu:native", "1"), ("every core", "cpu", THREADS)]:
        start = time.perf_counter()
        source = [recording / "recording.qd.py", "-I", recording / "sources"]
        run(qdc, "build", *source, "-o", bundle, "--target", target, "--jobs", threads, "--no-cache")
        seconds = time.perf_counter() - start
        printed = [run(step, recording, bundle, QDC_THREADS=threads) for _ in range(ROUNDS)]
        figures = ([float(it) for it in re.findall(r"([\d.]+) ms", text)] for text in printed)
        first, median = map(statistics.median, zip(*figures, strict=True))
        print(f"{f'qdc, {target}, {name}':40}{seconds:10.1f}{first:15.0f}{median:10.2f}")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        time_quadrants()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(sys.argv[1], sys.argv[2], Path(scratch))
