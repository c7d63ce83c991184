"""Measure a Rust program from its start to its exit, after one small kernel's result, and its peak memory."""

import argparse
import os
import subprocess
import time
from statistics import median

MEMORY_RUNS = 11


def wall_ms(command: list[str]) -> float:
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, os.environ), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{command[0]} exits with status {os.waitstatus_to_exitcode(status)}")
    return 1e3 * elapsed


def peak_mib(command: list[str]) -> float:
    # The program reports it: ru_maxrss would include this process's size at the moment of the fork.
    status = subprocess.check_output([*command, "--status"], text=True)
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of qdc-loader's example `first_result`")
    parser.add_argument("bundle", help="a bundle of workloads/saxpy.qd.py")
    parser.add_argument("--runs", default=201, type=int, help="timed processes (default: 201)")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if not os.access(args.program, os.X_OK):
        parser.error(f"there is no executable {args.program!r}")
    command = [os.path.abspath(args.program), args.bundle]
    times = [wall_ms(command) for _ in range(args.runs)]
    peak = median(peak_mib(command) for _ in range(MEMORY_RUNS))
    print(f"spawn to exit: {median(times):.2f} ms in the median of {args.runs} runs, {min(times):.2f} in the fastest")
    print(f"peak RSS: {peak:.1f} MiB")


if __name__ == "__main__":
    main()
