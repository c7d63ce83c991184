"""The source's names stay text in payloads and in the names of files. The tests of each language cover its bindings."""

import json
import re

import compiler
import pytest

SOURCE = '''\
import quadrants as qd

@qd.kernel
def kernel(device: qd.types.NDArray[qd.i32, 1], constant: qd.i32):
    """DOCSTRING */ " \\\\"""
    for thread in device:
        device[thread] = constant
        print("MESSAGE */ \\"", thread)

@qd.kernel
def größe(half: qd.types.NDArray[qd.i32, 1]):
    half[0] = 1

@qd.kernel
def grüße(half: qd.types.NDArray[qd.i32, 1]):
    half[0] = 2

@qd.kernel
def main(half: qd.types.NDArray[qd.i32, 1]):
    half[0] = 3
'''


def test_only_a_symbol_reaches_a_payload(tmp_path):
    source, bundle = tmp_path / 'FILE * "ü".qd.py', tmp_path / "names.qdb"
    source.write_text(SOURCE, "utf-8")
    compiler.run("build", source, "-o", bundle, *(f"--target={it}" for it in ("cpu:native", "cuda", "metal", "vulkan")))
    index = json.loads(compiler.run("inspect", bundle, "--json", "--extract", tmp_path / "out"))
    symbols = {task["symbol"] for entry in index["entries"] for task in entry["tasks"]}
    assert len(symbols) == 4 and all(re.fullmatch(r"qdc_\w+", symbol, re.ASCII) for symbol in symbols)
    files = list((tmp_path / "out").iterdir())
    assert len(files) == len(index["payloads"]) and all(re.fullmatch(r"[\w-]+\.\w+", it.name, re.ASCII) for it in files)
    for text in (it.read_text("ascii") for it in files if it.suffix in (".metal", ".ptx")):
        assert all(symbol in text for symbol in symbols) and not re.search("DOCSTRING|MESSAGE|FILE", text)


USES = {
    "field": "f = qd.types.struct(**{NAME: qd.i32}).field(shape=2)",
    "parameter": "S = qd.types.struct(**{NAME: qd.i32})\n@qd.kernel\ndef k(s: S): pass",
    "result": "S = qd.types.struct(**{NAME: qd.i32})\n@qd.kernel\ndef k() -> S: return S(1)",
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", ["/up", "a.b", "a\\b", "a\0"])
def test_a_member_cannot_be_named_as_a_path_is(tmp_path, use, name):
    (tmp_path / "odd.py").write_text(f"import quadrants as qd\nNAME = {name!r}\n{USES[use]}\n")
    with pytest.raises(RuntimeError, match=r"(?s)cannot be a name.*odd\.py:\d"):
        compiler.run("check", tmp_path / "odd.py")
