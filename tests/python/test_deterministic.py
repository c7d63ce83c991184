"""`--deterministic`: the same bits in every run, with any number of threads, and when strict at every level."""

import json
import re
import subprocess
from pathlib import Path

import compiler
import numpy as np
import pytest
import qdc
from check import QDC
from machine import LEVELS

SOURCE = Path(__file__).with_name("ordered.qd.py")
N = 200_003
RANDOM = np.random.default_rng(0)
X, KEYS = (RANDOM.normal(size=N) * 100).astype("f4"), RANDOM.integers(0, 8, N, "i4")
KERNELS = ["total", "rows", "scatter", "select", "blocks"]


def result(module, name, n=N):
    out = np.zeros(N, "f4")
    getattr(module, name)(X[:n].copy(), KEYS[:n].copy(), out)
    return out


def outcomes(bundle, name, levels):
    modules = [qdc.load(bundle, cpu_level=level, threads=threads) for level in levels for threads in (1, 2, 3, 7)]
    return {result(module, name).tobytes() for module in modules for _ in range(2)}


def exact(name, n):
    """Each result, and the sum of the magnitudes of what went into it."""
    x, keys = X[:n].astype("f8"), KEYS[:n]
    match name:
        case "total":
            terms = [x]
        case "rows":
            positive = x[: n // 37 * 37].reshape(-1, 37)[1:, 2:].clip(0)
            terms = [positive, np.sqrt(positive), positive.max(initial=0)]
        case "scatter":
            terms = [np.r_[x[keys == key], -0.5 * x[keys == key - 1]] for key in range(9)]
        case "select":
            terms = x[keys == 3]
        case "blocks":
            terms = [1.5 * x[: n // 64 * 64]]
    return np.array([np.sum(it) for it in terms]), np.array([np.abs(it).sum() for it in terms])


@pytest.mark.parametrize("name", KERNELS)
def test_every_run_and_number_of_threads_gives_the_same_bits(build, name, level):
    assert len(outcomes(build(SOURCE, "--deterministic"), name, [level])) == 1


@pytest.mark.parametrize("name", KERNELS)
def test_when_strict_so_does_every_level(build, name):
    assert len(outcomes(build(SOURCE, "--deterministic", "--fp", "strict"), name, LEVELS)) == 1


def test_an_ordinary_build_does_not(build):
    """So the tests above can fail."""
    assert len(outcomes(build(SOURCE), "total", LEVELS[-1:])) > 1
    assert len(outcomes(build(SOURCE, "--fp", "strict"), "scatter", LEVELS)) > 1


@pytest.mark.parametrize("name", KERNELS)
def test_results_are_right(build, name, level):
    module = qdc.load(build(SOURCE, "--deterministic"))
    for n in (0, 1, 7, 8, 9, 129, 256 * 128 + 1, N):
        expected, magnitudes = exact(name, n)
        out = result(module, name, n)
        assert np.all(np.abs(out[: len(expected)] - expected) <= 2e-6 * magnitudes), n
        assert not out[len(expected) :].any()


def test_arguments_that_overlap_give_the_same_bits_too(build):
    def outcome(threads):
        x = X.copy()
        qdc.load(build(SOURCE, "--deterministic"), threads=threads).both(x[: N // 2], KEYS, x[N // 4 :])
        return x.tobytes()

    assert len({outcome(threads) for threads in (1, 2, 3, 7)}) == 1


def test_only_the_loops_that_need_it_lose_their_threads():
    """A loop that is kept on one thread has a `count` that is at most 1."""
    text = compiler.run("build", SOURCE, "--deterministic", "--emit", "lanes")
    counts = dict(re.findall(r"(?s)func @(\w+)\.\d+\.count(.*?)\n\}", text))
    confined = {name: re.search(r"= (\w+) .*\n.*yield", body)[1] for name, body in counts.items()}
    assert {name for name, op in confined.items() if op == "min"} == {"scatter", "select", "blocks"}
    assert {name for name, op in confined.items() if op == "select"} == {"both"}


def test_a_gpu_leaves_out_what_it_cannot_order(tmp_path):
    command = [QDC, "build", SOURCE, "--deterministic", "-o", tmp_path / "b.qdb", "--message-format=json"]
    done = subprocess.run([*command, "--target=vulkan"], capture_output=True, text=True)
    error = json.loads(done.stderr)
    assert done.returncode == 1 and "`scatter` depends on the order of its iterations" in error["message"]
    assert "out[keys[i]] += x[i]" in SOURCE.read_text().splitlines()[error["labels"][0]["start"]["line"] - 1]

    (tmp_path / "qdc.toml").write_text(f"deterministic = true\n[bundles.b]\nsource = '{SOURCE}'\n")
    compiler.run("build", "--manifest", tmp_path / "qdc.toml")
    omissions = json.loads(compiler.run("inspect", tmp_path / "build/b.qdb", "--json"))["omissions"]
    assert sorted(it["entry"] for it in omissions) == sorted(4 * ["scatter", "select", "blocks", "both"])


def test_a_gpu_repeats_its_reductions(gpu, tmp_path):
    source = tmp_path / "reductions.qd.py"
    source.write_text(SOURCE.read_text() + "__all__ = ['total']\n")
    module = gpu.load(source, "--deterministic")
    assert len({result(module, "total").tobytes() for _ in range(3)}) == 1
    expected, magnitudes = exact("total", N)
    assert abs(result(module, "total")[0] - expected[0]) <= 2e-6 * magnitudes[0]


def test_perf_dispatch_takes_the_first_that_is_compatible(build):
    module = qdc.load(build(SOURCE.with_name("tuned.qd.py"), "--deterministic"))
    assert {module.which(np.zeros(n, "i4")) for n in (4, 5) for _ in range(20)} == {1}


def test_remarks_tell_which_loops_lose_threads_and_lanes(tmp_path):
    flags = ["--target", "cpu:native", "--remarks", "-o", tmp_path / "bundle.qdb"]
    usual = compiler.run("build", SOURCE, *flags)
    strict = compiler.run("build", SOURCE, *flags, "--deterministic", "--fp", "strict")
    confined = re.findall(r"(?m)^(.*): runs on one thread:", strict)
    assert confined and "one thread" not in usual
    for loop in confined:
        assert re.search(rf"{re.escape(loop)}: runs (on one lane|on 4 lanes|the threads)", strict)
