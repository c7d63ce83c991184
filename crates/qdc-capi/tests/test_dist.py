"""What `make dist` packs works by itself, wherever it is unpacked, and `make install` installs what it built."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from check import QDC
from native import ROOT, run

# What docs/install.md says that a machine must have.
SYSTEM_LIBRARIES = {"libc", "libm", "libgcc_s", "libstdc++", "libffi", "libz", "libzstd"}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder, compiler = tmp_path_factory.mktemp("dist"), Path(shutil.which(QDC)).resolve()
    run("make", "-C", ROOT, "dist", f"QDC={compiler}", f"C_LIBRARY={compiler.parent}/libqdc_capi.a", f"DIST={folder}")
    (archive,) = folder.iterdir()
    prefix = folder / "some where"
    prefix.mkdir()
    run("tar", "-xzf", archive, "-C", prefix, "--strip-components=1")
    return prefix


def alone(unpacked, folder, *arguments, **variables):
    """Runs the compiler with no other program on its path, and no variable that names one."""
    variables |= {"PATH": unpacked / "bin", "HOME": folder}
    return run("env", "-i", *(f"{name}={value}" for name, value in variables.items()), "qdc", *arguments, cwd=folder)


def test_the_compiler_builds_all_five_targets_with_nothing_of_llvm(unpacked, tmp_path):
    alone(unpacked, tmp_path, "init")
    loaded = re.findall(r"calling init: \S*/(lib[^/\s]+?)\.so", alone(unpacked, tmp_path, "build", LD_DEBUG="libs"))
    assert "libc" in loaded and set(loaded) <= SYSTEM_LIBRARIES
    (bundle,) = (tmp_path / "build").glob("*.qdb")
    alone(unpacked, tmp_path, "inspect", bundle, "--extract", "payloads")
    assert {file.suffix for file in (tmp_path / "payloads").iterdir()} == {".o", ".ptx", ".hsaco", ".spv", ".metal"}
    assert not json.loads(alone(unpacked, tmp_path, "inspect", bundle, "--json"))["omissions"]


def test_the_library_and_the_wheel_run_what_it_builds(unpacked, tmp_path):
    (tmp_path / "k.qd.py").write_text(
        "import quadrants as qd\n@qd.kernel\ndef twice(n: int) -> int:\n    return 2 * n\n"
    )
    alone(unpacked, tmp_path, "build", "k.qd.py", "--target=cpu", "--bindings=k.h")

    calls = 'k_module k; int32_t n; return k_module_load(&k, "k.qdb", NULL) || k_twice(&k, 21, &n) || n != 42;'
    (tmp_path / "main.c").write_text(f'#include "k.h"\nint main(void) {{ {calls} }}\n')
    run("cc", "main.c", f"-I{unpacked}/include", f"-L{unpacked}/lib", "-lqdc", cwd=tmp_path)
    run("./a.out", cwd=tmp_path, LD_LIBRARY_PATH=unpacked / "lib")

    (wheel,) = (unpacked / "python").iterdir()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", wheel, cwd=tmp_path)
    script = "import qdc; print(qdc.__file__, qdc.load('k.qdb').twice(21))"
    assert run(sys.executable, "-c", script, cwd=tmp_path, PYTHONPATH="site").endswith("site/qdc/__init__.py 42\n")


def test_it_has_completions_and_licences(unpacked):
    assert "--timings" in (unpacked / "share/bash-completion/completions/qdc").read_text()
    assert re.search(
        r"(?s)\nmelior [\d.]+: Apache.*\nserde .*", (unpacked / "share/doc/qdc/THIRD-PARTY.txt").read_text()
    )


def test_make_install_suits_the_users_own_folders(tmp_path):
    """The checkout has a space, cargo has a target folder of its own, and the shell leaves `~` as it is."""
    checkout, cargo = tmp_path / "my checkout", tmp_path / ".cargo/bin/cargo"
    checkout.mkdir()
    for name in ("Makefile", "Cargo.toml", "tools", "crates"):
        (checkout / name).symlink_to(ROOT / name)
    # It stands in for a release build.
    cargo.parent.mkdir(parents=True)
    cargo.write_text('#!/bin/sh\nmkdir -p "$CARGO_TARGET_DIR"\nln -sfn "$BUILT" "$CARGO_TARGET_DIR/release"\n')
    cargo.chmod(0o755)
    variables = {"HOME": tmp_path, "CARGO_HOME": tmp_path / ".cargo", "CARGO_TARGET_DIR": tmp_path / "shared"}
    variables["BUILT"] = Path(shutil.which(QDC)).resolve().parent
    run("make", "-o", "setup-rust", "-o", "setup-llvm", "install", "PREFIX=~/my prefix", cwd=checkout, **variables)
    assert alone(tmp_path / "my prefix", tmp_path, "--version").startswith("qdc ")
    assert (tmp_path / "my prefix/lib/libqdc.a").is_file()
