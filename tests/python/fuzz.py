"""Checks random programs, and shrinks each one that fails to a small file. docs/testing.md has the method."""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import random_kernels
import random_smooth_kernels
from choices import Choices, shrink
from differential import ENTRY, Comparer, Fault
from machine import GPUS, LEVEL_FLAGS, LEVELS

WRITERS = {"exact": random_kernels.write, "smooth": random_smooth_kernels.write}
# The interpreter can run the lanes of any level, whichever the machine has.
LOWERINGS = [*LEVEL_FLAGS, "cuda"]


def check(comparer, family, program, passes, devices):
    results = comparer.compare(program, passes, devices)
    if family == "smooth":
        comparer.agreed.update(random_smooth_kernels.judge(results))


def reduce(folder, family, seed, fault, passes, devices):
    """Writes to `folder` the shortest program found that fails at the same step, and says what is wrong with it."""
    last = fault

    def fails(program):
        nonlocal last
        try:
            check(comparer, family, program, *only)
        except Fault as found:
            last = found if found.step == fault.step else last
            return found.step == fault.step
        return False

    only = ([], [fault.step]) if fault.step in devices else (passes, [])
    with tempfile.TemporaryDirectory() as scratch, Comparer(Path(scratch)) as comparer:
        program = shrink(WRITERS[family], seed, fails)
    source, arguments = program.save(folder)
    command = f"qdc run {source} {ENTRY} --fp {program.floats} {' '.join(map('='.join, arguments))}"
    return f"{family} program {seed} fails at {last}\n{program.source}\n{command}\n"


def campaign(family, seeds, failures, passes_every=1, cpu_every=0, gpu_every=0, most_faults=1):
    """Gives how many programs agreed at each step, and a report of each fault.

    A program goes through a comparison if the period of that divides its seed. The lowerings take turns.
    """
    reports = []
    with tempfile.TemporaryDirectory() as scratch, Comparer(Path(scratch)) as comparer:
        for seed in seeds:
            passes, cpu, gpu = (every and seed % every == 0 for every in (passes_every, cpu_every, gpu_every))
            passes = [LOWERINGS[seed // passes_every % len(LOWERINGS)]] if passes else []
            devices = LEVELS * cpu + GPUS * gpu
            try:
                check(comparer, family, WRITERS[family](Choices(seed)), passes, devices)
                comparer.agreed.update(["programs", *(f"passes for {name}" for name in passes)])
            except Fault as fault:
                print(f"shrinking {family} program {seed}, which fails at {fault.step}", file=sys.stderr)
                reports.append(reduce(failures / f"{family}-{seed}", family, seed, fault, passes, devices))
                print(reports[-1], file=sys.stderr)
                if len(reports) == most_faults:
                    break
    return comparer.agreed, reports


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=WRITERS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--passes-every", type=int, default=1, metavar="N", help="interpret after each pass; 0: never")
    parser.add_argument("--cpu-every", type=int, default=0, metavar="N", help="run on each vector level")
    parser.add_argument("--gpu-every", type=int, default=0, metavar="N", help="run on each of $QDC_TEST_GPUS")
    parser.add_argument("--most-faults", type=int, default=5, metavar="N", help="stop after this many")
    parser.add_argument("--failures", type=Path, default=Path("target/fuzz"), metavar="DIR")
    options = vars(parser.parse_args())
    first, count = options.pop("first"), options.pop("count")
    agreed, reports = campaign(seeds=range(first, first + count), **options)
    for step, programs in sorted(agreed.items()):
        print(f"{programs:8}  {step}")
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    print(f"{len(reports)} faults in {sum(it.ru_utime + it.ru_stime for it in usage):.0f} s of CPU time")
    sys.exit(1 if reports else 0)


if __name__ == "__main__":
    main()
