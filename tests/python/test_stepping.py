"""Kernels under gdb and perf."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import compiler
import numpy as np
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


def gdb(folder, program, commands):
    """Give what gdb prints for each command after `run`, which comes second."""
    np.save(folder / "x.npy", np.float32([1, 2, 9]))
    commands = [commands[0], "run", *commands[1:]]
    script = [part for command in commands for part in ("-ex", command, "-ex", "echo <end>")]
    command = ["gdb", "--batch", "--nx", "-ex", "set breakpoint pending on", *script, "--args", *program]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return [text.strip() for text in done.stdout.split("<end>")[1:-1]]


def line_shown(text):
    return int(re.findall(r"(?m)^(\d+)\t", text)[-1])


def shade(bundle):
    return [QDC, "run", bundle, "shade", "x=x.npy", "top=2", "scale=scale.npy"]


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "scale.npy", np.float32([0.25, 0.5]))
    return tmp_path


def test_gdb_breaks_on_a_line_and_shows_its_variables(build, folder, level):
    values = {"i": "1", "pair": "{2, 4}", "y": "6", "is_odd": "true", "twice": "4", "top": "2", "scale[1]": "0.5"}
    values["*x@3"] = "{5.5, 2, 9}"
    commands = [f"break stepped.qd.py:{line_of('x[i] = y')} if i == 1", *(f"output {name}" for name in values)]
    stop, *shown, end = gdb(folder, shade(build(SOURCE, "-g")), [*commands, "continue"])
    assert line_shown(stop) == line_of("x[i] = y")
    assert dict(zip(values, shown, strict=True)) == values
    assert "exited normally" in end


def test_gdb_steps_over_and_into_a_func(build, folder):
    steps = [
        ("next", "y = clamp"),
        ("next", "is_odd ="),
        ("next", "x[i] = y"),
        ("next", "for i in range(x"),
        ("next", "pair ="),
        ("next", "y = clamp"),
        ("step", "clamped = value"),
        ("next", "if value > top"),
        ("next", "return clamped"),
    ]
    commands = [f"tbreak stepped.qd.py:{line_of('pair =')}", *(command for command, _ in steps)]
    commands += ["backtrace 2", "info locals", "up", "info locals"]
    _, *stops, trace, inner, _, outer = gdb(folder, shade(build(SOURCE, "-g")), commands)
    assert [line_shown(stop) for stop in stops] == [line_of(text) for _, text in steps]
    frames = re.findall(r"(\w+) \(\) at .*stepped.qd.py:(\d+)", trace)
    assert frames == [("clamp", str(line_of("return clamped"))), ("shade", str(line_of("y = clamp")))]
    assert sorted(inner.splitlines()) == ["clamped = 6", "top = 6", "value = 6"]
    assert {"i = 1", "top = 2"} <= set(outer.splitlines()) and "y =" not in outer


def test_gdb_follows_the_modules_that_python_loads_and_drops(build, folder):
    load = f"qdc.load({str(build(SOURCE, '-g'))!r})"
    script = f"import numpy, qdc; {load}; {load}.shade(numpy.float32([1, 9]), 2)"
    commands = [f"break stepped.qd.py:{line_of('clamped = top')}", "output value", "info breakpoints", "continue"]
    _, value, breakpoints, end = gdb(folder, [sys.executable, "-c", script], commands)
    assert value == "13" and "MULTIPLE" not in breakpoints and "exited normally" in end


def test_debug_information_changes_no_result(device):
    module, x = device.load(SOURCE, "-g"), np.float32([1, 2, 9])
    module.shade(x, 2)
    assert x.tolist() == [5, 7, 6]
    assert module.spin(100) == pytest.approx(64 * 0.7390851, rel=1e-5)


def test_the_cache_does_not_give_old_lines(tmp_path, monkeypatch):
    """A task that has only moved is otherwise reused."""
    monkeypatch.setenv("QDC_CACHE_DIR", str(tmp_path / "cache"))
    source = Path(shutil.copy(SOURCE, tmp_path))
    compiler.run("build", source, "-g", "--target=cpu:native", "-o", tmp_path / "moved.qdb")
    source.write_text("\n" * 100 + SOURCE.read_text())
    compiler.run("build", source, "-g", "--target=cpu:native", "-o", tmp_path / "moved.qdb")
    line = 100 + line_of("is_odd =")
    (stop,) = gdb(tmp_path, shade("moved.qdb")[:-1], [f"break stepped.qd.py:{line}"])
    assert line_shown(stop) == line
