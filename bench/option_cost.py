"""Compare each workload's fastest step in an ordinary build and in one with some options, such as `--deterministic`.

python option_cost.py --flags=--deterministic [--base=FLAGS] [--threads N] [--cpu-time] [NAME...]
"""

import argparse
import importlib
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from compare import QDC, import_file

WORKLOADS = Path(__file__).parent / "workloads"
STEPS = 10


def fastest_step(name: str, flags: list[str], options: argparse.Namespace) -> float:
    driver = import_file(WORKLOADS / f"{name}.py")
    with tempfile.TemporaryDirectory() as folder:
        bundle = f"{folder}/bundle.qdb"
        command = [QDC, "build", f"{WORKLOADS / name}.qd.py", "-o", bundle, "--target=cpu:native", *flags]
        subprocess.run(command, check=True)
        module: Any = importlib.import_module("qdc").load(bundle, threads=options.threads)
    state, clock = driver.setup(module), time.process_time if options.cpu_time else time.perf_counter

    def timed_step() -> float:
        start = clock()
        driver.step(module, state)
        return clock() - start

    return min(timed_step() for _ in range(STEPS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads to run (default: all)")
    parser.add_argument("--flags", type=str.split, required=True, help="what to measure the cost of")
    parser.add_argument("--base", type=str.split, default=[], help="flags for both builds")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    options = parser.parse_args()
    print(f"{'workload':16} {'without, ms':>12} {'with, ms':>12} {'ratio':>6}")
    for name in options.names or sorted(path.name.partition(".")[0] for path in WORKLOADS.glob("*.qd.py")):
        plain, other = (fastest_step(name, it, options) for it in (options.base, options.base + options.flags))
        print(f"{name:16} {plain * 1e3:12.3f} {other * 1e3:12.3f} {other / plain:6.2f}", flush=True)


if __name__ == "__main__":
    main()
