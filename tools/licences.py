"""Print the licence of each crate that the compiler or the loader is built from."""

import json
import subprocess
from pathlib import Path

SHIPPED = ["qdc", "qdc-capi", "qdc-python"]
PREAMBLE = """qdc is built from the works below, unchanged. Each crate's source is published under its name and version.

The compiler also holds LLVM, MLIR and LLD (https://llvm.org), under the Apache License 2.0 with LLVM Exceptions."""


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    tree = cargo("tree", "--edges=normal", "--prefix=none", *(f"--package={name}" for name in SHIPPED))
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))["packages"]
    print(PREAMBLE)
    for package in packages:
        if package["source"] and (package["name"], f"v{package['version']}") in used:
            print(f"\n{'=' * 79}\n{package['name']} {package['version']}: {package['license']}")
            print(package["repository"] or "")
            for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
                if file.is_file() and file.name.upper().startswith(("LICENSE", "LICENCE", "COPYING", "NOTICE")):
                    print(f"\n{file.read_text('utf-8', 'replace')}")


if __name__ == "__main__":
    main()
