"""The stubs that qdc generates, as mypy and an editor read them."""

import ast
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import compiler
import pytest
import qdc


@pytest.fixture(scope="module")
def project(tmp_path_factory, gradient_bundle):
    folder = shutil.copytree(Path(__file__).with_name("stubs"), tmp_path_factory.mktemp("stubs"), dirs_exist_ok=True)
    for name in "scene", "awkward":
        compiler.run("build", folder / f"{name}.qd.py", "-o", folder / f"{name}.qdb", "--target", "cpu")
        compiler.run("bindings", folder / f"{name}.qdb", folder / f"{name}.pyi")
    shutil.copy(gradient_bundle("--debug"), folder / "gradients.qdb")
    compiler.run("bindings", folder / "gradients.qdb", folder / "gradients.pyi")
    return folder


def python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_mypy_accepts_the_right_calls_and_finds_each_wrong_one(project):
    python(project, "-m", "mypy", "--strict", "scene.pyi", "awkward.pyi", "gradients.pyi", "right.py", "wrong.py")


def test_what_mypy_accepts_runs(project):
    python(project, "right.py")


@pytest.mark.parametrize(("name", "entry"), [("scene", "drift"), ("awkward", "sync")])
def test_a_docstring_is_kept_as_it_was(project, name, entry):
    nodes = ast.walk(ast.parse((project / f"{name}.pyi").read_text()))
    (method,) = (node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == entry)
    kernel = getattr(qdc.load(project / f"{name}.qdb"), entry)
    assert ast.get_docstring(method).strip() == inspect.cleandoc(kernel.__doc__) != ""
