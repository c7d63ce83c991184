"""The wheel that `make wheel` builds, as someone who has nothing else gets it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SCRIPT = """
import numpy, qdc, qdc.typing
y = numpy.ones(3, "f4")
m = qdc.load("bundle.qdb")
m.saxpy(2, y, y)
print(y.tolist(), m.grid.to_numpy(copy=False).shape, qdc.__file__)
"""


@pytest.fixture
def wheel():
    (only,) = (Path(__file__).parents[3] / "target/wheels").glob("*.whl")
    return only


def test_it_runs_a_bundle_in_a_clean_environment(wheel, bundle, tmp_path):
    shutil.copy(bundle, tmp_path)
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel], check=True)
    printed = subprocess.check_output([python, "-c", SCRIPT], cwd=tmp_path, env={}, text=True)
    assert printed.startswith(f"[3.0, 3.0, 3.0] (3, 4) {tmp_path}/venv/")


def test_it_suits_every_later_python_and_has_its_types_and_licence(wheel):
    assert "-cp310-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert {"qdc/py.typed", "qdc/_native.pyi"} <= set(archive.namelist())
        (licence,) = (name for name in archive.namelist() if name.endswith("/LICENSE"))
        assert b"Apache License" in archive.read(licence)
