"""Files of assertions that hold both under CPython and while qdc compiles."""

import runpy
from pathlib import Path

import compiler
import pytest

SOURCES = sorted(Path(__file__).with_name("compile_time").glob("*.py"))
# qdc abandons module code that it cannot evaluate, but nothing that a kernel calls.
KERNEL = """
import quadrants as qd
import {module}

@qd.kernel
def {check}():
    qd.static({module}.{check}())
"""


def checks(source):
    return {name: value for name, value in runpy.run_path(source).items() if name.startswith("check_")}


def compile_checks(source, names, folder):
    entry = folder / "entry.qd.py"
    entry.write_text("".join(KERNEL.format(module=source.stem, check=name) for name in names))
    compiler.run("check", entry, "-I", source.parent)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_qdc_agrees_with_cpython(source, tmp_path):
    found = checks(source)
    for check in found.values():
        check()
    compile_checks(source, found, tmp_path)


@pytest.mark.parametrize("claim", ["1 == 2", "hash(1) == 1"])
def test_a_false_or_unknown_claim_fails(claim, tmp_path):
    source = tmp_path / "claims.py"
    source.write_text(f"def check_claim():\n    assert {claim}\n")
    with pytest.raises(RuntimeError, match="claims.py:2"):
        compile_checks(source, ["check_claim"], tmp_path)
