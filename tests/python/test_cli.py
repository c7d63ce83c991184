"""The command line, as a user meets it: what it prints, what it writes and how it fails."""

import json
import os
import shutil
import subprocess

import compiler
import numpy as np
import pytest
from check import QDC

SOURCE = """\
import quadrants as qd

SCALE = 2.0
count = qd.field(qd.i32, shape=())
x = qd.field(qd.f32, shape=2)


@qd.func
def at(array: qd.template(), i):
    return array[i, 0]


@qd.kernel
def scale(x: qd.types.NDArray[qd.f32, 2], y: qd.types.NDArray[qd.f32, 2], shift: qd.math.vec2, n: qd.u8) -> qd.f32:
    for i, j in x:
        y[i, j] = SCALE * x[i, j] + shift[0] * shift[1]
        count[None] += 1
    return at(x, n)
"""
ARGUMENTS = {"x": "x.npy", "y": "y.npy", "shift": "[0.5, 2]", "n": "1"}
X = np.arange(6, dtype=np.float32).reshape(2, 3)
ARCHES = ["cpu", "interp"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sim.qd.py").write_text(SOURCE)
    np.save("x.npy", X)
    np.save("y.npy", np.zeros_like(X))


def qdc(*arguments, status=0):
    done = subprocess.run([QDC, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "internal" not in done.stderr
    return done


def scale(*flags, source="sim.qd.py", status=0, **changes):
    pairs = [f"{name}={value}" for name, value in {**ARGUMENTS, **changes}.items() if value is not None]
    return qdc("run", source, "scale", *pairs, *flags, status=status)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def test_a_bundle_is_named_for_its_source_and_depends_on_no_folder():
    qdc("build", "sim.qd.py")
    os.mkdir("elsewhere")
    shutil.copy("sim.qd.py", "elsewhere")
    qdc("build", os.path.abspath("elsewhere/sim.qd.py"), "-o", "new/folder/other.qdb", "--no-cache")
    assert read("sim.qdb") == read("new/folder/other.qdb")


def test_remarks_come_with_the_bundle_and_from_the_cache_too():
    command = ["build", "sim.qd.py", "--target", "cpu:native", "--remarks"]
    text = qdc(*command).stdout
    assert text.startswith("sim.qd.py:15: runs on ") and os.path.exists("sim.qdb")
    summary = json.loads(qdc(*command, "--message-format", "json").stdout)
    lines = [f"{'  ' * it['is_detail']}{it['file']}:{it['line']}: {it['message']}" for it in summary["remarks"]]
    assert (summary["compiled"], lines) == (0, text.splitlines())


def test_remarks_need_a_cpu():
    assert "--target cpu" in qdc("build", "sim.qd.py", "--target", "vulkan", "--remarks", status=1).stderr
    assert not os.path.exists("sim.qdb")


def test_a_failed_build_names_the_line_and_keeps_the_old_bundle(tmp_path):
    (tmp_path / "sim.qdb").write_text("old")
    (tmp_path / "sim.qd.py").write_text(SOURCE.replace("array[i, 0]", "array[i, missing]"))
    for command in ("build", "check"):
        stderr = qdc(command, "sim.qd.py", status=1).stderr
        assert "sim.qd.py:10" in stderr and "sim.qd.py:18" in stderr
    assert read("sim.qdb") == b"old"
    assert sorted(os.listdir()) == ["sim.qd.py", "sim.qdb", "x.npy", "y.npy"]


def diagnostics(*arguments, status=1):
    return [json.loads(line) for line in qdc(*arguments, "--message-format", "json", status=status).stderr.splitlines()]


def place(file, line, start, end, text=""):
    return {"file": file, "start": {"line": line, "column": start}, "end": {"line": line, "column": end}, "text": text}


@pytest.mark.parametrize("command", [["build"], ["check"], ["run", "scale"]])
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_json_diagnostic_counts_characters_however_the_file_is_saved(tmp_path, command, mark, newline):
    source = SOURCE.replace("array[i, 0]", "array[len('é漢🙂'), größe]")
    (tmp_path / "sïm.qd.py").write_bytes((mark + source.replace("\n", newline)).encode())
    arguments = [command[0], "sïm.qd.py", *command[1:]]
    [error] = diagnostics(*arguments)
    assert "größe" in error.pop("message")
    assert error.pop("rendered") + "\n" == qdc(*arguments, status=1).stderr
    assert error == {
        "severity": "error",
        "code": "undefined-name",
        "help": None,
        "labels": [place("sïm.qd.py", 10, 30, 35)],
        "trace": [place("sïm.qd.py", 18, 12, 20, "`at` is called here")],
    }


def test_a_byte_order_mark_takes_no_column_and_a_place_may_span_lines(tmp_path):
    (tmp_path / "sim.qd.py").write_bytes("\ufeffraise ValueError(\r\n\t'é')\r\n".encode())
    [label] = diagnostics("check", "sim.qd.py")[0]["labels"]
    assert (label["start"], label["end"]) == ({"line": 1, "column": 1}, {"line": 2, "column": 6})


def test_json_has_a_line_for_each_warning_and_note(tmp_path):
    wide = "@qd.kernel\ndef wide(v: qd.f64) -> qd.f64:\n    return v * v\n"
    (tmp_path / "sim.qd.py").write_text(f"{SOURCE}qd.static_print('two\\nlines')\n{wide}")
    note, warning = diagnostics("build", "sim.qd.py", status=0)
    assert (note["severity"], note["message"]) == ("note", "two\nlines")
    assert warning["severity"] == "warning" and "Metal" in warning["message"]


@pytest.mark.parametrize(
    ("arguments", "code", "files"),
    [
        (["check", "missing.qd.py"], "unreadable", []),
        (["run", "sim.qd.py", "scale", "--arch", "interp"], "bad-argument", []),
        (["check", "sim.qd.py", "-D", "sim.SCALE=1 +"], "syntax", ["-D sim.SCALE"]),
    ],
)
def test_json_covers_faults_outside_the_module(arguments, code, files):
    [error] = diagnostics(*arguments)
    assert (error["code"], [label["file"] for label in error["labels"]]) == (code, files)


def test_json_covers_a_lack_of_address_space():
    command = ["sh", "-c", 'ulimit -v 500000; exec "$@"', "sh", QDC, "check", "sim.qd.py", "--message-format=json"]
    error = json.loads(subprocess.run(command, capture_output=True).stderr)
    assert error["code"] == "no-threads" and "ulimit -v" in error["help"]


def test_a_build_does_not_overwrite_its_source():
    assert "would be lost" in qdc("build", "sim.qd.py", "--target", "cpu", "-o", "./sim.qd.py", status=1).stderr
    assert read("sim.qd.py") == SOURCE.encode()


@pytest.mark.parametrize(
    "arguments",
    [[], ["build"], ["build", "sim.qd.py", "--target", "tpu"], ["build", "sim.qd.py", "--fp", "loose"]]
    + [["run", "sim.qd.py", "scale", "x"], ["check", "sim.qd.py", "-D", "SCALE"]],
)
def test_a_wrong_command_line_has_status_2(arguments):
    qdc(*arguments, status=2)


@pytest.mark.parametrize("command", [["build"], ["check"], ["inspect"], ["run", "scale"]])
@pytest.mark.parametrize("path", ["missing.qd.py", ".", "x.npy"])
def test_an_unusable_file_is_named(command, path):
    assert path in qdc(command[0], path, *command[1:], status=1).stderr


@pytest.mark.parametrize(
    ("kind", "target", "word"),
    [
        ("ir", "cpu", "local"),
        ("optimized", "cpu", "atomic add"),
        ("expanded", "cpu", "accumulate add"),
        ("tasks", "cpu", "launch @scale."),
        ("lanes", "cpu", "masked_load"),
        ("grid", "cuda", "shuffle_xor"),
        ("shader", "vulkan", "address"),
        ("mlir", "cpu", "scf.while"),
        ("llvm", "cpu", "atomicrmw add"),
        ("asm", "cuda", ".entry"),
    ],
)
def test_emit_prints_a_stage_in_place_of_a_bundle(kind, target, word):
    assert word in qdc("build", "sim.qd.py", "--emit", kind, "--target", target).stdout
    assert not os.path.exists("sim.qdb")


def test_inspect_describes_and_extracts():
    qdc("build", "sim.qd.py")
    text = qdc("inspect", "sim.qdb").stdout
    assert "entry scale(x: f32[2d], y: mut f32[2d], shift: vector(2, f32), n: u8) -> f32" in text
    assert "sim.qd.py:15" in text
    index = json.loads(qdc("inspect", "sim.qdb", "--json", "--extract", "payloads").stdout)
    assert [entry["name"] for entry in index["entries"]] == ["scale"]
    sizes = {name: os.path.getsize(f"payloads/{name}") for name in os.listdir("payloads")}
    assert sizes == {payload["file"]: payload["size"] for payload in index["payloads"]}
    assert {name.rsplit(".")[-1] for name in sizes} >= {"o", "ptx", "hsaco", "spv", "metal"}


@pytest.mark.parametrize("damage", [lambda file: file[:-1], lambda file: file[:-9] + b"damaged!!", lambda file: b""])
def test_a_damaged_bundle_is_an_error(damage, tmp_path):
    qdc("build", "sim.qd.py", "--target", "cpu:native")
    (tmp_path / "sim.qdb").write_bytes(damage(read("sim.qdb")))
    for stderr in (qdc("inspect", "sim.qdb", status=1).stderr, scale(source="sim.qdb", status=1).stderr):
        assert "damaged" in stderr or "truncated" in stderr


def test_an_entry_that_no_gpu_can_hold_is_left_out_unless_asked_for(tmp_path):
    (tmp_path / "deep.qd.py").write_text(
        "import quadrants as qd\n"
        "@qd.kernel\n"
        "def deep(x: qd.types.NDArray[qd.i64, 1]):\n"
        "    for i in x:\n"
        + "".join(f"        v{n} = qd.Vector.zero(qd.i64, 1024)\n        v{n}[i] = 1\n" for n in range(9))
        + f"        x[i] = {' + '.join(f'v{n}[x[i]]' for n in range(9))}\n"
    )
    assert "left out of the cuda target" in qdc("build", "deep.qd.py").stderr
    assert "left out of amdgpu: `deep`" in qdc("inspect", "deep.qdb").stdout
    stderr = qdc("build", "deep.qd.py", "--target", "cuda", status=1).stderr
    assert "deep.qd.py:21" in stderr and "64 KiB" in stderr


@pytest.mark.parametrize("arch", ARCHES)
def test_run_prints_results_and_saves_what_was_written(arch):
    assert scale("--arch", arch, "--out", "out", count=10).stdout == "3.0\n"
    assert sorted(os.listdir("out")) == ["count.npy", "return.npy", "x.field.npy", "y.npy"]
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X + 1, strict=True)
    assert (np.load("out/count.npy"), np.load("out/return.npy")) == (16, 3)
    assert not np.load("y.npy").any()


def test_run_takes_a_bundle_built_with_a_definition():
    qdc("build", "sim.qd.py", "--target", "cpu", "-D", "sim.SCALE=3.0")
    scale("--out", "out", source="sim.qdb")
    np.testing.assert_array_equal(np.load("out/y.npy"), 3 * X + 1)
    assert "need a module" in scale("--arch", "interp", source="sim.qdb", status=1).stderr


@pytest.mark.parametrize("arch", ARCHES)
def test_one_file_given_twice_is_one_array(arch):
    assert scale("--arch", arch, y="./x.npy").stdout == "7.0\n"


@pytest.mark.parametrize("saved", [np.asfortranarray(X), X.astype(">f4")], ids=["fortran", "big-endian"])
def test_any_layout_of_npy_file_is_read(saved):
    np.save("x.npy", saved)
    scale("--arch", "interp", "--out", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X + 1)


@pytest.mark.parametrize("saved", [X.astype(np.float64), X.ravel(), X[..., None], X.astype(complex)])
def test_a_wrong_array_is_refused_by_name(saved):
    np.save("y.npy", saved)
    assert "`y` needs" in scale("--out", "out", status=1).stderr
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    "change",
    [
        {"n": None},
        {"n": 256},
        {"n": 1.5},
        {"shift": 1},
        {"shift": "[[1],[2]]"},
        {"y": "sim.qd.py"},
        {"z": 1},
        {"x.field": "y.npy"},
    ],
)
def test_a_wrong_argument_is_refused_by_name(change):
    assert f"`{next(iter(change))}`" in scale("--arch", "interp", status=1, **change).stderr


def test_a_truncated_array_is_refused(tmp_path):
    (tmp_path / "x.npy").write_bytes(read("x.npy")[:-4])
    assert "`x` needs a .npy file" in scale("--arch", "interp", status=1).stderr


def test_the_interpreter_reports_an_index_out_of_bounds_with_its_calls():
    stderr = scale("--arch", "interp", n=2, status=1).stderr
    assert "index 2 is out of bounds for axis 0 of `x`" in stderr
    assert "sim.qd.py:10" in stderr and "sim.qd.py:18" in stderr


def test_a_fault_far_along_a_line_is_still_reported(tmp_path):
    source = tmp_path / "table.qd.py"
    source.write_text(f"import quadrants as qd\n@qd.kernel\ndef k():\n    x = len('{'a' * 70_000}') + missing\n")
    with pytest.raises(RuntimeError, match=r"`missing` is not defined.*table.qd.py:4"):
        compiler.run("check", source)


GRADIENTS = """\
import quadrants as qd

Grid = qd.types.NDArray[qd.f32, 2]
state = qd.field(qd.f32, shape=2, needs_grad=True)


@qd.kernel
def multiply(a: Grid, b: Grid, y: Grid):
    for I in qd.grouped(y):
        y[I] = a[I] * b[I]


@qd.kernel
def square():
    for i in state:
        state[i] *= state[i]
"""


def run_gradient(entry, *arguments, status=0):
    with open("grad.qd.py", "w") as file:
        file.write(GRADIENTS)
    return qdc("run", "grad.qd.py", entry, *arguments, status=status)


@pytest.mark.parametrize("arch", ARCHES)
def test_a_gradient_that_is_not_given_is_zeros_and_an_array_passed_twice_has_one(arch):
    np.save("seed.npy", np.full_like(X, 3))
    arguments = ["a=x.npy", "b=x.npy", "y=y.npy", "y.grad=seed.npy", "--grad", "multiply", "--arch", arch]
    run_gradient("multiply.grad", *arguments, "--out", "out")
    assert np.load("out/a.grad.npy").tolist() == np.load("out/b.grad.npy").tolist() == (6 * X).tolist()
    assert not np.load("out/y.grad.npy").any()


def test_a_gradient_needs_the_shape_of_its_array():
    np.save("seed.npy", X.T)
    arguments = ["a=x.npy", "b=x.npy", "y=y.npy", "y.grad=seed.npy", "--grad", "multiply", "--arch", "interp"]
    assert "`y.grad` needs the shape of its array, [2, 3]" in run_gradient("multiply.grad", *arguments, status=1).stderr


@pytest.mark.parametrize("arch", ARCHES)
def test_running_a_gradient_that_is_missing_gives_the_reason(arch):
    assert "--grad multiply" in run_gradient("multiply.grad", "--arch", arch, status=1).stderr
    error = run_gradient("square.grad", "--arch", arch, status=1).stderr.partition("error[no-gradient]")[2]
    assert "`square` has no gradient" in error and "grad.qd.py:16" in error


def test_the_twins_of_a_debug_build_are_hidden():
    stderr = run_gradient("multiply.checked", "--debug", "--grad", "multiply", "--arch", "interp", status=1).stderr
    assert "there are: multiply, multiply.grad, square\n" in stderr
