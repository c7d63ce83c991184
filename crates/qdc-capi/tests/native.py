"""Runs the tools that build C and C++."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-Wcast-qual"]


def run(*command, fails=False, cwd=None, **variables):
    """Return all that it prints. It knows nothing of the `make` that may be running the tests."""
    env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL")}
    env |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    assert done.returncode in ((1, 2) if fails else (0,)), done.stdout
    return done.stdout


def configure(source, build, prefix, *flags, generator="Ninja", fails=False):
    flags += tuple(f"-DCMAKE_{language}_FLAGS={' '.join(WARNINGS)}" for language in ("C", "CXX"))
    return run(
        "cmake", "-S", source, "-B", build, "-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}", *flags, fails=fails
    )


def build(folder, fails=False):
    return run("cmake", "--build", folder, "--parallel", 2, fails=fails)
