"""Print what ptxas makes of each workload: registers, spills and the widths of its accesses. It needs no GPU."""

import argparse
import importlib.metadata
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

QDC = os.environ.get("QDC", "qdc")
WORKLOADS = Path(__file__).with_name("workloads")
PTXAS = importlib.metadata.distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")
# Its count of scalars, if more than one, and their bits.
ACCESS = re.compile(r"\b(?:ld|st)\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)")
COLUMNS = ("tasks", "registers", "stack bytes", "spilled bytes")


def row(name: str, sm: int, folder: Path) -> str:
    ptx = folder / f"{name}.ptx"
    build = [QDC, "build", str(WORKLOADS / f"{name}.qd.py"), "--target", f"cuda:sm_{sm}", "--emit", "asm"]
    subprocess.run([*build, "-o", ptx], check=True)
    assemble = [str(PTXAS), "--verbose", f"--gpu-name=sm_{sm}", str(ptx), "-o", str(ptx.with_suffix(".cubin"))]
    report = subprocess.run(assemble, check=True, capture_output=True, text=True).stderr
    registers, stack, spills = (
        [int(number) for number in re.findall(pattern, report)]
        for pattern in (r"Used (\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes spill stores")
    )
    widths = Counter(int(count or 1) * int(bits) // 8 for count, bits in ACCESS.findall(ptx.read_text()))
    figures = "".join(f"{figure:15}" for figure in (len(registers), max(registers), max(stack), max(spills)))
    return f"{name:16}{figures}  " + ", ".join(f"{count} of {width} B" for width, count in sorted(widths.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sm", type=int, default=90, help="the compute capability")
    parser.add_argument("names", nargs="+", metavar="NAME")
    args = parser.parse_args()
    print(f"{'workload':16}" + "".join(f"{column:>15}" for column in COLUMNS) + "  global loads and stores")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.names:
            print(row(name, args.sm, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
