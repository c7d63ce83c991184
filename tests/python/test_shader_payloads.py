"""The payloads for Vulkan and Metal, as far as they can be checked without running them on a device."""

import os
import re
import subprocess
from pathlib import Path

import check
import compiler
import pytest
from test_conformance import CASES
from test_llvm_payloads import tasks_for

ROOT = Path(__file__).parents[2]
METAL_MOCK = ROOT / "tests/metal"
AS_CPP = ["c++", "-std=c++14", "-fsingle-precision-constant", "-Wno-attributes", "-I", METAL_MOCK]
WITH_SPIRV_TOOLS = ROOT / "tools/with-lavapipe.sh"

ALWAYS = {"Shader", "Int64", "PhysicalStorageBufferAddresses"}
IMPLIED = {"GroupNonUniform"}
CAPABILITIES = {
    "float64": "Float64",
    "int64_atomics": "Int64Atomics",
    "float32_atomic_add": "AtomicFloat32AddEXT",
    "float64_atomic_add": "AtomicFloat64AddEXT",
    "subgroup_ballot": "GroupNonUniformBallot",
    "subgroup_shuffle": "GroupNonUniformShuffle",
    "float32_specials": "SignedZeroInfNanPreserve",
    "float64_specials": "SignedZeroInfNanPreserve",
}


def payloads(index, family):
    """Each one's file, and what its target says."""
    return [(each["path"], each["target"][family]) for each in index["payloads"] if family in each["target"]]


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def attempt(source, folder, *flags):
    command = [check.QDC, "build", source, "-o", folder / "bundle.qdb", *flags]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def module(tmp_path):
    """`module(name=(scalar, statement), ...)` writes kernels that each loop over the array `a`, and gives the file."""

    def write(**kernels):
        lines = ["import quadrants as qd"]
        for name, (scalar, statement) in kernels.items():
            signature = f"def {name}(a: qd.types.NDArray[qd.{scalar}, 1], out: qd.types.NDArray[qd.{scalar}, 1]):"
            lines += ["@qd.kernel", signature, "    for i in a:", f"        {statement}"]
        (tmp_path / "kernels.qd.py").write_text("\n".join(lines))
        return tmp_path / "kernels.qd.py"

    return write


@pytest.mark.parametrize("case", CASES, ids=check.label)
def test_spirv_is_valid_and_needs_what_it_lists(extract, case):
    index = extract(case)
    assert len({target["task"] for _, target in payloads(index, "vulkan")}) == len(tasks_for(index))
    assert_spirv_is_valid(index)


def assert_spirv_is_valid(index):
    for file, target in payloads(index, "vulkan"):
        script = 'spirv-val --target-env vulkan1.2 "$0" && spirv-dis --raw-id "$0"'
        text, features = output_of(WITH_SPIRV_TOOLS, "sh", "-c", script, file), target["features"]
        declared = set(re.findall(r"OpCapability (\w+)", text))
        assert declared - IMPLIED == ALWAYS | {CAPABILITIES[name] for name in features}
        preserved = {f"float{bits}_specials" for bits in re.findall(r"SignedZeroInfNanPreserve (\d+)", text)}
        assert preserved == {name for name in features if name.endswith("_specials")}
        rounding = re.findall(r"(%\d+) = (?:OpF(?:Add|Sub|Mul|Div) |OpExtInst .* Fma )", text)
        assert set(rounding) <= set(re.findall(r"OpDecorate (%\d+) NoContraction", text))


@pytest.mark.parametrize(
    ("scalar", "statement", "variants"),
    [
        ("i32", "out[i] = a[i] + 1", [""]),
        ("f32", "out[i] = a[i] + 1", ["float32_specials", ""]),
        ("i64", "out[0] += a[i]", ["int64_atomics subgroup_shuffle", "int64_atomics"]),
        ("f32", "out[i // 2] += a[i]", ["float32_atomic_add float32_specials", "float32_specials", ""]),
        (
            "f64",
            "out[0] += a[i]",
            [
                "float64 float64_atomic_add subgroup_shuffle float64_specials",
                "float64 int64_atomics subgroup_shuffle float64_specials",
                "float64 int64_atomics float64_specials",
                "float64 int64_atomics",
            ],
        ),
    ],
)
def test_a_task_has_only_the_variants_that_it_has_use_for(extract, module, scalar, statement, variants):
    source, fallbacks = (
        module(k=(scalar, statement)),
        [each for each in variants if not re.search("_add|shuffle", each)],
    )
    for name, expected in {"vulkan": variants, "vulkan:fallbacks": fallbacks}.items():
        index = extract(source, "--target", name)
        assert [" ".join(target["features"]) for _, target in payloads(index, "vulkan")] == expected


@pytest.mark.parametrize("case", CASES, ids=check.label)
def test_metal_source_is_well_typed_and_follows_the_abi(extract, case):
    assert_metal_is_valid(extract(case))


def assert_metal_is_valid(index):
    file, _ = payloads(index, "metal")[-1]
    output_of(*AS_CPP, "-fsyntax-only", "-x", "c++", file)

    kernels = dict(re.findall(r"kernel void (\w+)\((.*?)\) \{", file.read_text(), re.DOTALL))
    omitted = [omission["entry"] for omission in index["omissions"] if omission["family"] == "metal"]
    assert kernels.keys() == tasks_for(index, without=omitted).keys()
    for parameters in kernels.values():
        bound = [parameter for parameter in parameters.split(",") if re.search(r"[&*]", parameter)]
        assert re.fullmatch(
            r"\s*device uint\* heap \[\[buffer\(1\)]](\s*constant \S+ \w+ \[\[buffer\(0\)]])?\s*", "".join(bound)
        )


def test_metal_tries_a_weak_exchange_again(extract, tmp_path):
    index = extract(METAL_MOCK / "weak_exchange.qd.py", "--target", "metal")
    (file, _), task = payloads(index, "metal")[-1], index["entries"][0]["tasks"][0]["symbol"]
    output_of(*AS_CPP, f"-DTASK={task}", "-I", file.parent, METAL_MOCK / "weak_exchange.cpp", "-o", tmp_path / "run")
    assert output_of(tmp_path / "run") == f"7 {2**11} {3 * 2**10}\n"


@pytest.mark.parametrize(
    ("kernel", "reason"), [(("f64", "out[i] = a[i]"), "f64"), (("i64", "out[0] += a[i]"), "64-bit atomic")]
)
def test_what_metal_lacks_is_a_warning_by_default_and_an_error_when_asked_for(
    extract, module, tmp_path, kernel, reason
):
    source = module(plain=("i64", "out[i] = a[i] * 3"), wide=kernel)
    refused = attempt(source, tmp_path, "--target", "metal")
    assert refused.returncode == 1 and reason in refused.stderr and "kernels.qd.py:9" in refused.stderr
    assert not (tmp_path / "bundle.qdb").exists()

    warnings, index = attempt(source, tmp_path).stderr, extract(source)
    assert "warning" in warnings and reason in warnings
    assert [(each["entry"], each["family"]) for each in index["omissions"]] == [("wide", "metal")]
    assert re.findall(r"kernel void qdc_(\w+)_", payloads(index, "metal")[-1][0].read_text()) == ["plain"]


@pytest.fixture
def xcrun(tmp_path, monkeypatch):
    """`xcrun(script)` puts a stand-in on the path, which answers `--version` with `probe` and else runs `script`."""

    def install(script, probe=0):
        tool = tmp_path / "bin/xcrun"
        tool.parent.mkdir()
        tool.write_text(f'#!/bin/sh\n[ "$*" != "-sdk macosx metal --version" ] || exit {probe}\n{script}\n')
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")

    return install


def test_a_metallib_comes_ahead_of_its_source(extract, module, xcrun):
    xcrun('command=$*; shift $(($# - 3)); echo "$command" | cat - "$1" >"$3"')
    index = extract(module(k=("f32", "out[i] = a[i]")), "--target", "metal")
    (metallib, first), (source, second) = payloads(index, "metal")
    assert (first, second) == ({"compiled": True}, {"compiled": False})
    command, given = metallib.read_text().split("\n", 1)
    assert given == source.read_text()
    assert {"-std=metal3.0", "-fno-fast-math", "-ffp-contract=off"} <= set(command.split())


def test_a_failure_of_apples_compiler_is_reported(module, xcrun, tmp_path):
    xcrun("echo 'kernels.metal:1:1: error: no good' >&2; exit 3")
    failed = attempt(module(k=("f32", "out[i] = a[i]")), tmp_path)
    assert failed.returncode == 1 and "no good" in failed.stderr
    assert not (tmp_path / "bundle.qdb").exists()


def test_xcrun_without_the_compiler_leaves_the_source(extract, module, xcrun):
    xcrun("exit 72", probe=72)
    index = extract(module(k=("f32", "out[i] = a[i]")), "--target", "metal")
    assert [target for _, target in payloads(index, "metal")] == [{"compiled": False}]


@pytest.mark.parametrize(("target", "line"), [("vulkan", "OpEntryPoint GLCompute"), ("metal", "kernel void qdc_k2_")])
def test_assembly_is_text_and_there_is_no_llvm(module, tmp_path, target, line):
    source = module(k2=("f32", "out[i] = a[i]"))
    assert line in compiler.run("build", source, "--target", target, "--emit", "asm")
    refused = attempt(source, tmp_path, "--target", target, "--emit", "llvm")
    assert refused.returncode == 1 and "LLVM" in refused.stderr
