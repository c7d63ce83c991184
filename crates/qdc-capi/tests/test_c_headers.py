"""qdc.h and generated headers, compiled by hand with what pkg-config says."""

import functools
import re
import shlex

import compiler
import pytest
from machine import GPUS
from native import HERE, ROOT, WARNINGS, run

COMPILERS = {
    "gcc": ["gcc", "-std=c11"],
    "clang": ["clang-22", "-std=c11"],
    "g++": ["g++", "-std=c++17", "-x", "c++"],
    "clang++": ["clang++-22", "-std=c++17", "-x", "c++"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The bundles and their headers. One header is made with its bundle, and one afterwards."""
    folder, targets = tmp_path_factory.mktemp("headers"), [f"--target={it}" for it in ["cpu:native", *GPUS]]
    every_kind = ROOT / "tests/python/every_kind.qd.py"
    compiler.run("build", every_kind, "-o", folder / "kernels.qdb", *targets, "--bindings", folder / "kernels.h")
    compiler.run("build", HERE / "awkward.qd.py", "-o", folder / "awkward.qdb", *targets)
    compiler.run("bindings", folder / "awkward.qdb", folder / "awkward.h")
    return folder


def pkg_config(prefix, *flags):
    return shlex.split(run("pkg-config", *flags, "qdc", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"))


@pytest.fixture(scope="module")
def program(prefix, folder):
    @functools.cache
    def build(source, name):
        output, flags = folder / f"{source.stem}-{name}", pkg_config(prefix, "--cflags", "--libs")
        run(*COMPILERS[name], *WARNINGS, "-I", folder, source, *flags, f"-Wl,-rpath,{prefix}/lib", "-o", output)
        return output

    return build


@pytest.mark.parametrize(("name", "target"), [(name, "cpu") for name in COMPILERS] + [("gcc", gpu) for gpu in GPUS])
def test_a_program_calls_every_kind_of_entry(program, folder, name, target):
    arch = target.partition(":")[0]
    assert run(program(HERE / "typed.c", name), folder / "kernels.qdb", folder / "awkward.qdb", arch) == "passed\n"


@pytest.fixture(scope="module")
def gradients(folder):
    """A bundle, with its header, and a debug build."""
    build = ["build", ROOT / "tests/python/every_gradient.qd.py", *(f"--target={it}" for it in ["cpu:native", *GPUS])]
    compiler.run(*build, "-o", folder / "gradients.qdb", "--bindings", folder / "gradients.h")
    compiler.run(*build, "-o", folder / "debug.qdb", "--debug", "--bindings", folder / "debug.h")
    return folder / "gradients.qdb", folder / "debug.qdb"


@pytest.mark.parametrize(("name", "target"), [("gcc", "cpu"), ("clang++", "cpu")] + [("gcc", gpu) for gpu in GPUS])
def test_a_program_finds_gradients(program, gradients, name, target):
    assert run(program(HERE / "gradients.c", name), *gradients, target.partition(":")[0]) == "passed\n"


@pytest.mark.parametrize("name", ["gcc", "clang++"])
def test_a_program_lends_its_pool_and_takes_a_profile_and_choices(program, folder, name):
    source, bundle = ROOT / "tests/python/tuned.qd.py", folder / "tuned.qdb"
    compiler.run("build", source, "-o", bundle, "--target=cpu:native", "--bindings", folder / "tuned.h")
    assert run(program(HERE / "tuning.c", name), bundle) == "passed\n"


def test_the_header_of_a_debug_build_compiles_and_has_no_checked_twins(prefix, folder, gradients):
    (folder / "debug.c").write_text('#include "debug.h"\n')
    run(*COMPILERS["gcc"], *WARNINGS, "-fsyntax-only", "-I", prefix / "include", folder / "debug.c")
    assert "checked" not in (folder / "debug.h").read_text()


def test_misuse_is_refused_from_c99_with_the_static_library(prefix, folder):
    flags = ["-l:libqdc.a" if it == "-lqdc" else it for it in pkg_config(prefix, "--static", "--cflags", "--libs")]
    run("gcc", "-std=c99", *WARNINGS, HERE / "untyped.c", *flags, "-o", folder / "untyped")
    (version,) = pkg_config(prefix, "--modversion")
    assert run(folder / "untyped", folder / "kernels.qdb", QDC_ARCH="cpu") == f"passed with {version}\n"


def test_the_shared_library_exports_just_what_the_header_declares(prefix):
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", prefix / "lib/libqdc.so").split()
    assert sorted(exported) == sorted(
        re.findall(r"(?m)^\w[\w ]* \**(qdc_\w+)\(", (prefix / "include/qdc.h").read_text())
    )


@pytest.mark.parametrize("name", COMPILERS)
def test_a_wrong_type_is_an_error_and_not_a_warning(prefix, folder, name):
    right = "kernels_saxpy(k, 1, qdc_f32_1d_of(floats, 4), qdc_f32_1d_of(floats, 4));"
    wrong = [
        "qdc_f32_1d_of(doubles, 4);",
        "kernels_saxpy(k, 1, qdc_f32_1d_of(floats, 4), k->fields.halo);",
        "kernels_store(k, k->fields.halo);",
        "kernels_saxpy(k, 1, qdc_f32_1d_of(floats, 4), floats);",
        "kernels_trace(k, k->fields.balls.centre, NULL);",
    ]
    source = folder / "wrong.c"
    lines = [
        f"void f{n}(kernels_module *k, float *floats, double *doubles) {{ {it} }}"
        for n, it in enumerate([right, *wrong])
    ]
    source.write_text("\n".join([*lines, ""]))
    flags = ["-fsyntax-only", "-w", "-I", prefix / "include", "-include", folder / "kernels.h"]
    blamed = re.findall(r"wrong\.c:(\d+):", run(*COMPILERS[name], *flags, source, fails=True))
    assert set(map(int, blamed)) == set(range(2, len(lines) + 1))


def test_a_docstring_is_a_comment(folder):
    header = (folder / "kernels.h").read_text()
    assert (
        "/**\n * Add `a` times `x` to `y`.\n *\n * Writes `y`.\n */\nstatic inline qdc_status kernels_saxpy(" in header
    )


SMALL = """import quadrants as qd
cells = qd.field(qd.f32, shape=4)
@qd.kernel
def subtract(a: qd.f32, b: qd.f32) -> qd.f32:
    return a - b
"""
LOAD = """#include <stdio.h>
#include "small.h"
int main(int argc, char **argv) {
    small_module small;
    if (small_module_load(&small, argv[argc - 1], NULL) == QDC_ERROR_MISMATCH) puts(qdc_error_message());
    else printf("%zu cells\\n", small.fields.cells.shape[0]);
}
"""


@pytest.fixture(scope="module")
def load_small(folder, program):
    (folder / "small.qd.py").write_text(SMALL)
    compiler.build(folder / "small.qd.py", folder, "--bindings", folder / "small.h")
    (folder / "load.c").write_text(LOAD)
    return program(folder / "load.c", "gcc")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("shape=4)", "shape=9)\nmore = qd.field(qd.i8, shape=1)", "9 cells"),
        ("a: qd.f32, b: qd.f32", "b: qd.f32, a: qd.f32", "`subtract` has other parameters or results"),
        ("-> qd.f32", "-> qd.f64", "`subtract` has other parameters or results"),
        ("subtract", "minus", "has no entry `subtract`"),
        ("shape=4", "shape=(2, 2)", "field `cells` holds f32 with rank 2, not f32 with rank 1"),
        ("qd.field(", "qd.Vector.field(2, ", "field `cells` holds vector(2, f32) with rank 1, not f32"),
    ],
)
def test_a_header_loads_only_the_bundles_that_fit_it(load_small, tmp_path, old, new, expected):
    (tmp_path / "other.qd.py").write_text(SMALL.replace(old, new))
    assert expected in run(load_small, compiler.build(tmp_path / "other.qd.py", tmp_path))
