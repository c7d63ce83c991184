"""CMake projects outside the checkout, which see only the installed package."""

import json
import re
import shutil

import compiler
import numpy as np
import pytest
from native import HERE, ROOT, build, configure, run
from PIL import Image


@pytest.fixture
def source(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my build"


def write_project(source, lines, languages="C"):
    source.mkdir(exist_ok=True)
    start = f"cmake_minimum_required(VERSION 3.21)\nproject(p {languages})\nfind_package(qdc REQUIRED)\n"
    (source / "CMakeLists.txt").write_text(start + lines)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_project_rebuilds_just_what_an_edit_reaches(prefix, source, out, generator):
    shutil.copytree(HERE / "project", source)
    configure(source, out, prefix, generator=generator)
    build(out)
    assert run(out / "embedded") + run(out / "from_file") == "342 5042\n42\n"
    assert "libqdc" not in run("ldd", out / "embedded")
    assert f"{prefix}/lib/libqdc.so.1" in run("ldd", out / "from_file")
    assert not re.search("Building|Linking", build(out))

    imported = source / "library/factors.py"
    imported.write_text("FACTOR = undefined\n")
    assert "factors.py:1" in build(out, fails=True)
    imported.write_text("FACTOR = 10\n")
    assert not re.search(r"embedded\.c|from_file\.cpp", build(out))
    assert run(out / "embedded") + run(out / "from_file") == "370 5070\n70\n"

    kernel = source / "kernels/answer.qd.py"
    kernel.write_text(kernel.read_text().replace("n: qd.i32", "n: qd.i32, more: qd.i32"))
    assert "too few arguments" in build(out, fails=True)


@pytest.mark.parametrize("header", ["", "HEADER given.h"])
def test_a_prebuilt_bundle_needs_no_compiler_if_it_has_its_header(prefix, source, out, header):
    write_project(
        source,
        f"""qdc_add_bundle(loose PREBUILT bundle.qdb {header} EMBED)
        add_executable(program program.cpp)
        target_link_libraries(program PRIVATE loose qdc::shared)""",
        languages="CXX",
    )
    program = (HERE / "project/from_file.cpp").read_text()
    (source / "program.cpp").write_text(program.replace("load(&loose, BUNDLE", "load_embedded(&loose"))
    flags = ["-I", HERE / "project/library", "--bindings", source / "loose.h"]
    compiler.build(HERE / "project/kernels/answer.qd.py", source, *flags)
    (source / "loose.h").rename(source / "given.h")
    configure(source, out, prefix, *(["-DQDC_EXECUTABLE=OFF"] if header else []))
    build(out)
    assert run(out / "program") == "42\n"


def test_a_cross_build_compiles_for_the_other_processor(prefix, source, out):
    shutil.copytree(HERE / "project", source)
    write_project(source, "qdc_add_bundle(k SOURCE kernels/answer.qd.py INCLUDE_DIRS library TARGETS cpu)", "NONE")
    system = ["-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_SYSTEM_PROCESSOR=ARM64"]
    configure(source, out, prefix, *system, f"-DQDC_EXECUTABLE={prefix}/bin/qdc")
    build(out)
    (payload,) = json.loads(compiler.run("inspect", out / "k.qdb", "--json"))["payloads"]
    assert re.search("aarch64.*windows", json.dumps(payload))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("qdc_add_bundle(k)", "needs exactly one of SOURCE, MANIFEST and PREBUILT"),
        ("qdc_add_bundle(k k.qd.py)", "does not understand: k.qd.py"),
        ("qdc_add_bundle(k SOURCE)", "needs a value after SOURCE"),
        ("qdc_add_bundle(k PREBUILT k.qdb TARGETS cpu)", "cannot take TARGETS with PREBUILT"),
        ("qdc_add_bundle(qdc SOURCE k.qd.py)", "does not start with qdc"),
        ("set(QDC_EXECUTABLE OFF)\nqdc_add_bundle(k SOURCE k.qd.py)", "needs the compiler"),
        ("find_package(qdc 999 REQUIRED)", 'compatible with requested version "999"'),
    ],
)
def test_a_mistake_is_named_while_configuring(prefix, source, out, lines, message):
    write_project(source, lines, languages="NONE")
    assert message in " ".join(configure(source, out, prefix, fails=True).split())


def test_the_manuals_project_prints_what_it_says(prefix, source, out):
    page = (ROOT / "docs/c.md").read_text("utf-8")
    source.mkdir()
    for text, name in re.findall(r"(?s)```\w+\n((?:#|//) (\S+\.\w+)\n.*?)```", page):
        (source / name).write_text(text)
    configure(source, out, prefix)
    build(out)
    assert f"build/demo    # prints {run(out / 'demo')}" in page


def picture(path):
    return np.asarray(Image.open(path), dtype=int)


def test_the_cloth_drapes_over_the_ball(prefix, source, out):
    shutil.copytree(ROOT / "examples/cloth", source)
    configure(source, out, prefix, "-DCLOTH_TARGETS=cpu:native")
    build(out)
    lowest, highest = map(float, re.findall(r"\d\.\d+(?= )", run(out / "drape", out / "frame", 1, 4))[-2:])
    # It rests on top of the ball, and its corners hang below the ball but clear of the floor.
    assert highest == pytest.approx(1.05 + 0.42 + 0.01, abs=0.002)
    assert 0.1 < lowest < 1.05 - 0.42
    red, green, _ = picture(out / "frame-1.png").transpose(2, 0, 1)
    assert 0.05 < np.mean(red > 2 * green) < 0.4


def test_coral_grows_the_same_on_any_number_of_ranks(prefix, source, out):
    shutil.copytree(ROOT / "examples/mpi-coral", source)
    configure(source, out, prefix, "-DMPI_EXECUTABLE_SUFFIX=.mpich")
    build(out)

    def grow(ranks, steps):
        local = ["mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", ranks]
        printed = run(*local, out / "grow", out / "coral.png", steps, UCX_TLS="self,sm")
        assert printed.endswith(f"with {ranks} ranks\n")
        return picture(out / "coral.png")

    whole = grow(1, 200)
    # A wrong halo would show: coral has grown across each cut, and across the dish's own edge.
    assert (whole != grow(1, 1)).any(axis=2)[[0, 213, 320, 426]].sum(axis=1).min() > 20
    assert np.array_equal(grow(2, 200), whole)
    assert np.array_equal(grow(3, 200), whole)
