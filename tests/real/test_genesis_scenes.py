"""Genesis's scenes are recorded under Quadrants, and replayed."""

import ast
import functools
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from test_llvm_payloads import amd_kernels, assert_ptx_is_valid, payloads

HERE = Path(__file__).parent


class Scene(NamedTuple):
    command: str
    trajectory: list[str]
    drift: float
    unsettled: tuple[str, ...] = ()
    """The arrays that have no one right value."""


RIGID = ["rigid_info_qpos", "links_state_pos", "dofs_state_vel"]
SCENES = {
    "franka": Scene("franka.py 100 0 --strict", RIGID, 1e-4),
    "franka-batch": Scene("franka.py 100 32 --strict", RIGID, 1e-4),
    "features": Scene("rigid_features.py", RIGID, 1e-4),
    "mpm": Scene(
        "mpm.py 100", ["*particles_pos", "*particles_vel"], 1e-3, ("*dirty_list", "*particles_U", "*particles_V")
    ),
    "sph": Scene("particles.py 100 sph", ["*particles_pos", "*particles_vel"], 1e-3),
    "pbd": Scene("particles.py 100 pbd", ["*particles_pos", "*particles_vel"], 1e-2),
    "fem": Scene("particles.py 100 fem", ["*elements_v_pos", "*elements_v_vel"], 1e-4, ("*energy_force",)),
}
AS_IF_ON_GPU = "--skip=* franka.py 2 256 --as-if-on-gpu"


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    @functools.cache
    def record_once(command):
        folder = tmp_path_factory.mktemp("scene") / "recording"
        recorder = [sys.executable, "-m", "qdc.record", "-o", folder, "--step", "Scene.step"]
        subprocess.run([*recorder, *command.split()], check=True, cwd=HERE / "scenes")
        return folder

    return record_once


def build(qdc, folder, *targets):
    bundle = folder.parent / "bundle.qdb"
    flags = [f"--target={target}" for target in targets]
    qdc("build", folder / "recording.qd.py", "-I", folder / "sources", "-o", bundle, *flags)
    return bundle


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_replays(qdc, record, monkeypatch, name):
    # As Genesis has it, so that particles are sorted into cells in the same order.
    monkeypatch.setenv("QDC_THREADS", "1")
    scene = SCENES[name]
    replay = functools.partial(qdc, "replay", record(scene.command))
    each = replay("--tolerance=1e-5", "--drift=inf", *(f"--ignore={it}" for it in scene.unsettled))
    whole = replay(f"--drift={scene.drift}", *(f"--only={it}" for it in scene.trajectory))
    print(each.stdout.splitlines()[0], whole.stdout.splitlines()[1], sep="\n")


def test_rust_steps_a_scene(qdc, record):
    folder = record(SCENES["franka"].command)
    command = [os.environ["STEP"], folder, build(qdc, folder, "cpu"), "rigid_info_qpos"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert re.search(r"median step: .* of 100", printed)
    # The box has fallen from 0.1 to rest on a face, and the arm's shoulder has reached its target.
    qpos = json.loads(printed.rpartition("qpos: ")[2])
    assert qpos[2] == pytest.approx(0.03, abs=2e-3) and qpos[8] == pytest.approx(0.55, abs=0.05)


def test_the_gpu_configuration_gives_valid_code(qdc, record, tmp_path):
    bundle = build(qdc, record(AS_IF_ON_GPU), "cuda", "amdgpu:gfx942", "amdgpu:gfx11-generic")
    index = json.loads(qdc("inspect", bundle, "--json", "--extract", tmp_path).stdout)
    for payload in index["payloads"]:
        payload["path"] = tmp_path / payload["file"]
    assert_ptx_is_valid(index, 90)
    assert all(it in payloads(index, "cuda")[0]["path"].read_text() for it in ("shfl.sync", "bar.warp.sync", ".shared"))
    assert [len(amd_kernels(index, it)) > 0 for it in payloads(index, "amdgpu")] == [True, True]


def kernels_of(package):
    """The module and the qualified name of each."""
    for file in package.rglob("*.py"):
        module = ".".join(file.relative_to(package.parent).with_suffix("").parts)
        for outer in ast.walk(ast.parse(file.read_text())):
            prefix = f"{outer.name}." if isinstance(outer, ast.ClassDef) else ""
            for node in (it for it in ast.iter_child_nodes(outer) if isinstance(it, ast.FunctionDef)):
                if any(re.match(r"qd\.kernel\b", ast.unparse(it)) for it in node.decorator_list):
                    yield module, prefix + node.name


def launched_in(folder):
    """The same, for the kernels of a wrapper's entries."""
    text = (folder / "recording.qd.py").read_text()
    modules = {alias: module for module, alias in re.findall(r"^import (\S+) as (\w+)", text, re.MULTILINE)}
    functions = re.findall(r"return (\w+)\.(\w+)\(", text)
    defined = dict(re.findall(r"(\w+) = definition\(\s*(\w+,\s*'[\w.]+)'", text))
    methods = [re.split(r",\s*'", defined[name]) for name in re.findall(r"qd\.kernel\((\w+)\)", text)]
    return {(modules[alias], path) for alias, path in [*functions, *methods] if alias in modules}


def test_the_counts_in_the_docs_are_these(record, site_packages):
    replayed = set().union(*(launched_in(record(scene.command)) for scene in SCENES.values()))
    compiled = replayed | launched_in(record(AS_IF_ON_GPU))
    present = list(kernels_of(site_packages / "genesis"))
    areas = {
        "Rigid": r"\.rigid",
        **{it: f"{it.lower()}_" for it in ("MPM", "SPH", "PBD", "FEM")},
        "Couplers": "coupler",
    }
    counts = Counter()
    for kernel in present:
        area = next((area for area, pattern in areas.items() if re.search(pattern, kernel[0])), "Others")
        for row in (area, "All"):
            counts.update([(row, 0), *[(row, 1)] * (kernel in compiled), *[(row, 2)] * (kernel in replayed)])
    rows = [f"| {row} | {counts[row, 0]} | {counts[row, 1]} | {counts[row, 2]} |" for row in [*areas, "Others", "All"]]
    print(*sorted(set(present) - compiled), sep="\n")
    page = (HERE.parents[1] / "docs" / "real-code.md").read_text()
    assert [row for row in rows if row not in page] == []
