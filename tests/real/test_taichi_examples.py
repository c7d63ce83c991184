"""Taichi's examples, compiled from the installed wheel as they are, and compared with Taichi."""

import ast
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import taichi_simulations
from qdc import Tape, load
from taichi_simulations import SIMULATIONS

HERE = Path(__file__).parent
FOLDER = Path(find_spec("taichi").origin).with_name("examples")
# A file that names one of these attributes uses a feature that qdc refuses.
REFUSED_ATTRIBUTES = {
    *("pointer", "bitmasked", "dynamic", "quant", "quant_array", "SparseMatrixBuilder", "sparse_matrix_builder"),
    *("Texture", "texture", "rw_texture", "Mesh", "graph"),
}
# The selected files that do not build, with what the error says.
FAILURES = {
    "algorithm/print_offset": "does not support the addresses and nodes of fields",
    "features/gui/gui_image_io": "does not support reading a field while compiling",
}
ALL = None
# Every kernel that neither its file nor a wrapper gets compiled, by the feature that qdc refuses.
LEFT_OUT = {
    "sparse storage": {
        "algorithm/circle-packing/circle_packing_image": ALL,
        "algorithm/marching_squares": ALL,
        "algorithm/mgpcg": ALL,
        "algorithm/mgpcg_advanced": ALL,
        "features/sparse/explicit_activation": ALL,
        "features/sparse/taichi_bitmasked": ALL,
        "features/sparse/taichi_dynamic": ALL,
        "features/sparse/taichi_sparse": ALL,
        "features/sparse/tutorial": ALL,
        "real_func/algorithm/marching_squares": ALL,
        "rendering/oit_renderer": ALL,
        "simulation/comet": ALL,
    },
    "sparse matrices": {
        "simulation/implicit_fem": ["compute_A"],
        "simulation/implicit_mass_spring": ["assemble_D", "assemble_K", "init_mass_sp"],
        "simulation/stable_fluid": ["fill_laplacian_matrix"],
    },
    "textures": {"graph/texture_graph": ["make_texture", "paint"], "rendering/simple_texture": ALL},
    "addresses": {"algorithm/print_offset": ALL},
}


@dataclass
class Example:
    name: str
    kernels: list
    """The name of each, wherever it is defined."""
    concrete: list
    """Those at the top level whose parameters have concrete types."""
    is_selected: bool

    @property
    def source(self):
        return FOLDER / f"{self.name}.py"

    @property
    def left_out(self):
        listed = next((files[self.name] for files in LEFT_OUT.values() if self.name in files), [])
        return self.kernels if listed is ALL else listed

    @property
    def wrapper(self):
        return HERE / "taichi_wrappers" / f"{self.name}.qd.py"


def is_kernel(node):
    return isinstance(node, ast.FunctionDef) and "ti.kernel" in map(ast.unparse, node.decorator_list)


def is_concrete(kernel):
    return not re.search("template|ndarray", ast.unparse(kernel.args))


def survey(path):
    tree = ast.parse(path.read_text())
    kernels = [node.name for node in ast.walk(tree) if is_kernel(node)]
    concrete = [node.name for node in tree.body if is_kernel(node) and is_concrete(node)]
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    name = path.relative_to(FOLDER).with_suffix("").as_posix()
    return Example(name, kernels, concrete, bool(concrete) and not attributes & REFUSED_ATTRIBUTES)


EXAMPLES = {example.name: example for example in map(survey, sorted(FOLDER.rglob("*.py"))) if example.kernels}


@pytest.fixture
def build(qdc, site_packages, tmp_path):
    """`build(source, *flags)` makes `bundle.qdb`, and gives the names of its entries or else the errors."""

    def build(source, *flags):
        done = qdc("build", source, "-I", site_packages, "-o", tmp_path / "bundle.qdb", *flags, status=None)
        assert done.returncode in (0, 1) and "internal" not in done.stderr, done.stderr
        if done.returncode == 1:
            return set(), done.stderr
        index = json.loads(qdc("inspect", tmp_path / "bundle.qdb", "--json").stdout)
        return {entry["name"] for entry in index["entries"]}, None

    return build


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_kernel_compiles_but_those_listed(name, build, qdc, site_packages):
    example, compiled = EXAMPLES[name], set()
    if example.is_selected:
        compiled, errors = build(example.source)
        if name in FAILURES:
            assert FAILURES[name] in errors
        else:
            assert compiled >= set(example.concrete), errors
    else:
        for kernel in example.concrete:
            compiled |= build(example.source, "-D", f"{example.source.stem}.__all__=['{kernel}']")[0]
    if example.wrapper.exists():
        _, errors = build(example.wrapper)
        assert errors is None, errors
        text = qdc("build", example.wrapper, "-I", site_packages, "--emit", "ir").stdout
        compiled |= set(re.findall(r"^kernel @(\w+)", text, re.MULTILINE))
    assert sorted(kernel for kernel in example.kernels if kernel not in compiled) == sorted(example.left_out)


def test_the_figures_in_the_docs_are_these():
    page = (HERE.parents[1] / "docs" / "real-code.md").read_text()
    selected = [example for example in EXAMPLES.values() if example.is_selected]
    built = len(selected) - len(FAILURES)
    assert built >= 0.9 * len(selected) and f"{built} of {len(selected)}" in page
    for examples in (selected, EXAMPLES.values()):
        present = sum(len(example.kernels) for example in examples)
        assert f"{present - sum(len(example.left_out) for example in examples)} of {present}" in page
    for feature, files in LEFT_OUT.items():
        assert f"| {sum(len(EXAMPLES[name].left_out) for name in files)} | {feature.capitalize()}" in page
    assert [name for name in SIMULATIONS if f"`{Path(name).name}`" not in page] == []


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_simulation_agrees_with_taichi(name, build, tmp_path):
    example, simulation = EXAMPLES[name], SIMULATIONS[name]
    source = example.wrapper if simulation.is_wrapped else example.source
    subprocess.run([sys.executable, taichi_simulations.__file__, name, source, tmp_path], check=True, cwd=tmp_path)
    before, after = np.load(tmp_path / "before.npz"), np.load(tmp_path / "after.npz")

    _, errors = build(source, "--target", "cpu")
    assert errors is None, errors
    # As under Taichi, one thread adds in the same order each time.
    module = load(tmp_path / "bundle.qdb", threads=1)
    fields = {name: getattr(module, name) for name in before if hasattr(module, name)}
    assert simulation.is_wrapped or list(fields) == list(before)
    for name, field in fields.items():
        field.from_numpy(before[name])
    for _ in range(simulation.steps):
        simulation.step(module, Tape)

    def distance(array, name):
        return np.abs(array - after[name]).max() / (np.abs(after[name]).max() or 1)

    compared = [name for name in fields if name not in simulation.unordered]
    assert max(distance(before[name], name) for name in compared) > 100 * simulation.tolerance, "too little happened"
    for name in compared:
        tolerance = simulation.tolerance if after[name].dtype.kind == "f" else 0
        assert distance(fields[name].to_numpy(), name) <= tolerance, name
