"""Adds the corpus and the benchmarks, with a bundle beside each source, to a folder that holds the Python package.

    assemble.py QDC FOLDER

A source that the compiler refuses is left out, and named in left-out.txt.
"""

import gzip
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SUFFIX = ".qd.py"
MAX_BYTES = 20_000_000


def builds(qdc: str, source: Path) -> bool:
    stem = source.with_name(source.name.removesuffix(SUFFIX))
    return subprocess.run([qdc, "build", source, "-o", stem.with_suffix(".qdb")], capture_output=True).returncode == 0


def main(qdc: str, folder: str) -> str | None:
    kit = Path(folder)
    for tree in [ROOT / "fixtures/conformance/cases", ROOT / "bench/workloads"]:
        shutil.copytree(tree, kit / tree.name, ignore=shutil.ignore_patterns("__pycache__"))
    for script in [
        ROOT / "fixtures/conformance/check.py",
        ROOT / "bench/compare.py",
        HERE / "run.py",
        HERE / "prebuilt.sh",
    ]:
        shutil.copy(script, kit)

    sources = sorted([*kit.glob(f"cases/*/*{SUFFIX}"), *kit.glob(f"workloads/*{SUFFIX}")])
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda source: builds(qdc, source), sources))
    refused = [source for source, built in zip(sources, outcomes, strict=True) if not built]
    for source in refused:
        source.unlink()
    for bundle in list(kit.glob("cases/*/*.qdb")):
        bundle.with_suffix(".qdb.gz").write_bytes(gzip.compress(bundle.read_bytes(), mtime=0))
        bundle.unlink()
    (kit / "left-out.txt").write_text("".join(f"{source.relative_to(kit)}\n" for source in refused))

    size = sum(path.stat().st_size for path in kit.rglob("*") if path.is_file())
    print(f"{kit}: {len(sources) - len(refused)} bundles, {len(refused)} sources left out, {size / 1e6:.1f} MB")
    if len(refused) == len(sources):
        return "the compiler built nothing"
    return f"the kit must stay under {MAX_BYTES / 1e6:g} MB" if size >= MAX_BYTES else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
