"""Fixtures for the tests of real code, which need large packages to be installed."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def qdc():
    """`qdc(*arguments)` runs `$QDC` and gives the process. It must end with `status`, unless that is `None`."""

    def run(*arguments, status=0):
        command = [os.environ.get("QDC", "qdc"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert status in (None, done.returncode), f"`{' '.join(command)}` gave {done.returncode}\n{done.stderr}"
        return done

    return run


@pytest.fixture(scope="session")
def site_packages():
    """The folder for `-I`."""
    return Path(sysconfig.get_path("purelib"))
