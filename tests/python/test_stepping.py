"""Kernels under gdb, perf and pdb."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from check import QDC

SOURCE = Path(__file__).with_name("stepped.qd.py")


def line_of(text):
    (line,) = (number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)
    return line


def take_perf_map(pid):
    path = Path(f"/tmp/perf-{pid}.map")
    text = path.read_text() if path.exists() else None
    path.unlink(missing_ok=True)
    return text


@pytest.mark.parametrize("setting", ["", "0", "1"])
def test_a_perf_map_is_written_only_when_it_is_asked_for(build, setting):
    command, environment = [QDC, "run", build(SOURCE), "spin", "n=1"], os.environ | {"QDC_PERF_MAP": setting}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        assert process.wait() == 0
    text = take_perf_map(process.pid)
    if setting != "1":
        assert text is None
        return
    rows = [re.fullmatch(r"([0-9a-f]+) ([0-9a-f]+) (qdc_\w+) \[(.+)\]", line).groups() for line in text.splitlines()]
    assert f"stepped.qd.py:{line_of('for i in range(64)')}" in {row[3] for row in rows if "qdc_spin_" in row[2]}
    spans = sorted((int(start, 16), int(size, 16)) for start, size, *_ in rows)
    assert all(size > 0 and start + size <= after for (start, size), (after, _) in zip(spans, spans[1:], strict=False))


def test_perf_names_the_kernel_that_takes_the_time(build, tmp_path):
    record = ["perf", "record", "--no-buildid", "--event=cpu-clock:u", f"--output={tmp_path / 'perf.data'}"]
    if subprocess.run([*record, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not let perf take samples")
    command = [*record, QDC, "run", build(SOURCE), "spin", "n=2000000"]
    subprocess.run(command, env=os.environ | {"QDC_PERF_MAP": "1"}, capture_output=True, check=True)
    command = ["perf", "report", f"--input={tmp_path / 'perf.data'}", "--stdio", "--quiet", "--sort=dso,symbol"]
    top = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[0]
    take_perf_map(re.search(r"tid (\d+)", top)[1])
    assert re.search(rf"qdc_spin_\w+_run_\w+ \[stepped.qd.py:{line_of('for i in range(64)')}\]", top)
