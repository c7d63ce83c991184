"""PTX and AMD code objects, checked without a GPU: by NVIDIA's assembler, and against the launch ABI."""

import importlib.metadata
import re
import subprocess

import check
import compiler
import msgpack
import pytest
from elftools.elf.elffile import ELFFile
from test_conformance import CASES

REPOSITORY = check.ROOT.parents[1]
SMALL_WORKLOADS = [REPOSITORY / f"bench/workloads/{name}.qd.py" for name in ("heat", "mandelbrot", "nbody", "reduce")]
REDUCE = SMALL_WORKLOADS[-1]
SOURCES = [*CASES, *SMALL_WORKLOADS, REPOSITORY / "tests/python/math_kernels.qd.py"]
DEFAULT_AMD = {"gfx90a", "gfx942", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx12-generic"}
MAX_PARAMETER_SLOTS = 256


def payloads(index, family):
    return [payload for payload in index["payloads"] if family in payload["target"]]


def tasks_for(index, lanes=32, without=()):
    """By symbol, those that a GPU with subgroups of `lanes` may run."""
    entries = [entry for entry in index["entries"] if entry["name"] not in without]
    plans = [entry["variants"][str(lanes)] if "variants" in entry else entry for entry in entries]
    return {task["symbol"]: task for plan in plans for task in plan["tasks"]}


def parameter_counts(index, lanes=32):
    slots = {symbol: task["slots"] for symbol, task in tasks_for(index, lanes).items()}
    return {symbol: count if count <= MAX_PARAMETER_SLOTS else 1 for symbol, count in slots.items()}


def ptxas(path, sm, *flags):
    """Return its report on each kernel."""
    program = importlib.metadata.distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")
    flags = [*flags, "--verbose", "--warning-as-error", f"--gpu-name=sm_{sm}"]
    done = subprocess.run([program, *flags, path, "-o", path.with_suffix(".cubin")], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def assert_ptx_is_valid(index, *processors):
    [payload] = payloads(index, "cuda")
    text = payload["path"].read_text()
    assert ".extern" not in text
    kernels = re.findall(r"\.entry (\w+)\(([^)]*)\)", text)
    assert {name: params.count(".param .u64") for name, params in kernels} == parameter_counts(index)
    return [ptxas(payload["path"], sm) for sm in processors]


def amd_kernels(index, payload):
    """Check a code object, and return the metadata of its kernels."""
    target = payload["target"]["amdgpu"]
    with payload["path"].open("rb") as file:
        elf = ELFFile(file)
        assert elf["e_type"] == "ET_DYN"
        assert elf["e_ident"]["EI_ABIVERSION"] == target["code_object_version"] - 2
        symbols = {symbol.name: symbol["st_shndx"] for symbol in elf.get_section_by_name(".dynsym").iter_symbols()}
        notes = [msgpack.unpackb(note["n_descdata"]) for note in elf.get_section_by_name(".note").iter_notes()]
    assert not [name for name, section in symbols.items() if name and section == "SHN_UNDEF"]
    # ROCm merges the notes only if they agree on these.
    assert {note["amdhsa.target"] for note in notes} == {f"amdgcn-amd-amdhsa--{target['processor']}"}
    assert len({tuple(note["amdhsa.version"]) for note in notes}) == 1

    kernels = {kernel[".name"]: kernel for note in notes for kernel in note["amdhsa.kernels"]}
    counts, tasks = parameter_counts(index, target["wave"]), tasks_for(index, target["wave"])
    usage = {usage["task"]: usage for usage in payload["usage"]}
    assert kernels.keys() == counts.keys()
    for name, kernel in kernels.items():
        explicit = [arg for arg in kernel.get(".args", []) if not arg[".value_kind"].startswith("hidden")]
        assert [(arg[".offset"], arg[".size"]) for arg in explicit] == [(8 * slot, 8) for slot in range(counts[name])]
        # The loader provides no buffer for printing, heap or queue.
        assert not [arg for arg in kernel.get(".args", []) if re.search("hostcall|heap|queue", arg[".value_kind"])]
        assert kernel[".symbol"] in symbols
        assert kernel[".wavefront_size"] == target["wave"]
        assert kernel[".max_flat_workgroup_size"] >= tasks[name]["threads"]
        assert not kernel[".uses_dynamic_stack"]
        assert usage[name]["registers"] <= kernel[".vgpr_count"]
    return kernels.values()


@pytest.mark.parametrize("source", SOURCES, ids=check.label)
def test_default_ptx(extract, source):
    assert_ptx_is_valid(extract(source), 60, 90)


@pytest.mark.parametrize("source", SOURCES, ids=check.label)
def test_default_code_objects(extract, source):
    index = extract(source)
    assert {payload["target"]["amdgpu"]["processor"] for payload in payloads(index, "amdgpu")} == DEFAULT_AMD
    for payload in payloads(index, "amdgpu"):
        amd_kernels(index, payload)


@pytest.mark.parametrize("source", SMALL_WORKLOADS, ids=check.label)
def test_small_kernels_stay_in_registers(extract, source):
    index = extract(source)
    for report in assert_ptx_is_valid(index, 70, 120):
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}
    kernels = [kernel for payload in payloads(index, "amdgpu") for kernel in amd_kernels(index, payload)]
    assert {kernel[".private_segment_fixed_size"] for kernel in kernels} == {0}


def processors(family):
    """Those that the compiler offers when it is given none of them."""
    with pytest.raises(RuntimeError, match="the processors are") as refusal:
        compiler.run("build", REDUCE, "--target", f"{family}:unknown")
    return re.search("the processors are (.*)", str(refusal.value))[1].split(", ")


def test_every_nvidia_processor(extract):
    for name in processors("cuda"):
        # This one came after the newest assembler that has the oldest.
        known = [] if name == "sm_110" else [name.removeprefix("sm_")]
        assert_ptx_is_valid(extract(REDUCE, "--target", f"cuda:{name}"), *known)


def test_every_amd_processor(extract):
    names = processors("amdgpu")
    index = extract(REDUCE, *(f"--target=amdgpu:{name}" for name in names))
    assert len(index["payloads"]) == len(names)
    for payload in index["payloads"]:
        amd_kernels(index, payload)


@pytest.mark.parametrize(
    ("target", "instructions"),
    [
        ("cuda", ["shfl.sync.bfly", "bar.sync", "atom.global.add.f32", "atom.gpu.global.cas"]),
        ("amdgpu:gfx90a", ["ds_bpermute", "s_barrier", "global_atomic_add_f32"]),
        ("amdgpu:gfx11-generic", ["ds_bpermute", "s_barrier", "global_atomic_add_f32"]),
        ("amdgpu:gfx10-3-generic", ["ds_bpermute", "s_barrier", "global_atomic_cmpswap"]),
    ],
)
def test_a_reduction_ends_in_the_best_atomic_that_the_gpu_has(target, instructions):
    assembly = compiler.run("build", REDUCE, "--target", target, "--emit", "asm")
    assert [instruction for instruction in instructions if instruction not in assembly] == []


def test_a_long_argument_block_is_passed_by_address(extract, tmp_path):
    names = [f"x{n}" for n in range(MAX_PARAMETER_SLOTS)]
    source = tmp_path / "long.qd.py"
    source.write_text(
        "import quadrants as qd\n"
        "@qd.kernel\n"
        f"def add({', '.join(f'{name}: qd.types.NDArray[qd.f32, 1]' for name in names)}):\n"
        "    for i in range(x0.shape[0]):\n"
        f"        x0[i] = {' + '.join(f'{name}[i]' for name in names)}\n"
    )
    index = extract(source, "--target", "cuda", "--target", "amdgpu:gfx942")
    assert list(parameter_counts(index).values()) == [1]
    assert_ptx_is_valid(index, 60)
    amd_kernels(index, *payloads(index, "amdgpu"))


def test_the_kernel_that_the_loader_brings_for_device_loops_assembles(tmp_path):
    """Only the driver has the function that it calls."""
    source = check.ROOT.parents[1] / "crates/qdc-loader/src/drivers/stream/set_condition.ptx"
    (tmp_path / source.name).write_text(source.read_text())
    assert "set_condition" in ptxas(tmp_path / source.name, 90, "--compile-only")
