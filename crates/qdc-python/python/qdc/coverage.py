"""Brings the counts of bundles that were built with `--coverage` to coverage.py.

`python -m qdc.coverage` converts what other programs have saved. As a plugin, `pytest -p qdc.coverage` saves counts in
time for pytest-cov's report.
"""

import argparse
import importlib
from pathlib import Path

from qdc._coverage import add, save

__all__ = ["save"]


def pytest_runtest_logfinish() -> None:
    """pytest-cov reports before the session ends, so counts are saved after each test."""
    save()


def _main() -> None:
    parser = argparse.ArgumentParser("python -m qdc.coverage", description="Write a data file for `coverage combine`.")
    parser.add_argument("files", nargs="*", type=Path, default=[Path("qdc.lcov")], help="as qdc saved them")
    parser.add_argument("--branch", action="store_true", default=None, help="as for `coverage run`")
    arguments = parser.parse_args()
    try:
        coverage = importlib.import_module("coverage")
        measurement = coverage.Coverage(branch=arguments.branch)
        data = coverage.CoverageData(measurement.get_option("run:data_file"), suffix=True)
        add("".join(file.read_text("utf-8") for file in arguments.files), data, measurement)
    except (ImportError, OSError) as error:
        parser.exit(1, f"error: {error}\n")
    except ValueError as error:
        parser.exit(1, f"error: that is not LCOV as qdc saves it: {error}\n")
    data.write()


if __name__ == "__main__":
    _main()
