"""Source that asks for too much is refused with its line, in 2 GB of address space. `docs/limits.md` has the limits."""

import re
import resource
import subprocess

import compiler
import numpy as np
import pytest
import qdc
from check import QDC

KERNEL = "@qd.kernel\ndef k(x: qd.types.NDArray[qd.i32, 1]):\n"
USES_N = f"{KERNEL}    x[0] = len([N][0])\n"
IGNORES_N = f"{KERNEL}    x[0] = 1\n"
TEXT = "N = 'a' * 10**7\n"


def restrict():
    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
    # Only so that a failure is not a hang.
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


@pytest.fixture
def build(tmp_path):
    def build(source, status):
        (tmp_path / "big.qd.py").write_text(f"import quadrants as qd\n{source}")
        command = [QDC, "build", "big.qd.py", "--target", "cpu:native", "--no-cache", "--jobs", "2"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=restrict)
        assert done.returncode == status, done.stderr
        return done.stderr

    return build


TOO_MUCH = {
    "unrolling": (f"{KERNEL}    for i in qd.static(range(10**9)):\n        x[i] = i\n", 4, "too much time or memory"),
    "text": (f"N = 'x' * 10**12\n{USES_N}", 2, "too much time or memory"),
    "power": (f"N = 2**10**10\n{USES_N}", 2, "more than 127 bits"),
    "endless loop": (f"while True: pass\n{IGNORES_N}", 2, "too much time or memory"),
    "brackets": (f"N = {'[' * 10_000}{']' * 10_000}\n", 2, "nested too deeply"),
    "more brackets": (f"\nN = {'(' * 10**6}\n\n", 3, "nested too deeply"),
    "signs": (f"N = {'-' * 10**6}1\n", 2, "nested too deeply"),
    "lambdas": (f"N = {'lambda a, b: ' * 10**5}1\n", 2, "nested too deeply"),
    "size": ("#" * (8 << 20), 1, "at most 8 MiB"),
    "memory in all": (f"A = [0] * 9_000_000\nN = [0] * 9_000_000\n{USES_N}", 3, "more than 512 MiB"),
    "searches": (f"{TEXT}while 'b' not in N: pass\n", 3, "too much time or memory"),
    "lengths": (f"{TEXT}while len(N): pass\n", 3, "too much time or memory"),
    "hashes": (f"{TEXT}while {{N: 1}}: pass\n", 3, "too much time or memory"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_with_its_line(build, name):
    source, line, words = TOO_MUCH[name]
    stderr = build(source, 1)
    assert stderr.startswith("error[") and f"big.qd.py:{line}" in stderr and words in stderr


def test_a_few_statements_that_no_export_needs_may_cost_too_much(build):
    assert build("N = 'x' * 10**12\n" * 3 + IGNORES_N, 0).count("warning[budget]") == 3
    assert "error[budget]" in build("N = 'x' * 10**12\n" * 4 + IGNORES_N, 1)


def test_what_is_long_but_flat_or_has_been_freed_is_accepted(build):
    build(f"N = [{'(-1, 2), ' * 60_000}]\n" + "A = 'a' * 15_000_000\n" * 40 + USES_N, 0)


def test_a_very_long_body_and_a_chain_between_many_loops_give_the_right_values(tmp_path):
    steps = [f"v = (v ^ (v >> 3)) * 5 + {step}" for step in range(600)]
    body = "".join(f"            {step}\n" for step in steps)
    long = f"    for i in x:\n        v = x[i]\n        for _ in range(x.shape[0] // 20):\n{body}        x[i] = v\n"
    chain = "    v = x[0]\n" + "".join(f"    {step}\n    for i in x:\n        x[i] += v\n" for step in steps[:40])
    (tmp_path / "long.py").write_text(f"import quadrants as qd\n{KERNEL}{long}{chain}")
    compiler.run("build", tmp_path / "long.py", "-o", tmp_path / "long.qdb", "--target", "cpu:native")

    def after(steps, v):
        for step in steps:
            v = (v ^ (v >> 3)) * 5 + step
        return v

    x = np.arange(43, dtype="i4")
    expected = after([*range(600)] * 2, x)
    expected += sum(after(range(count), expected[:1]) for count in range(1, 41))
    qdc.load(tmp_path / "long.qdb").k(x)
    np.testing.assert_array_equal(x, expected)


def test_searches_of_neighbours_share_their_stack(tmp_path):
    source = tmp_path / "species.qd.py"
    source.write_text("""\
import quadrants as qd

@qd.kernel
def search(start: qd.types.NDArray[qd.i32, 1], x: qd.types.NDArray[qd.math.vec3, 1], out: qd.types.NDArray[qd.f32, 2]):
    for i in range(out.shape[0]):
        for species in qd.static(range(6)):
            total = 0.0
            for cell in range(i + species, i + species + 27):
                for j in range(start[cell], start[cell + 1]):
                    if x[j].norm_sqr() < species + 1:
                        total += 1 / x[j].norm()
            out[i, species] = total
""")
    lanes = compiler.run("build", source, "--target", "cpu:native", "--emit", "lanes")
    queued = sum(map(int, re.findall(r";(\d{4,})\] = local", lanes)))
    assert lanes.count(" compress ") >= 6 and 0 < queued < 6 * 1024
