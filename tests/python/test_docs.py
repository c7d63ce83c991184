"""The manual's examples and its table of names say what the compiler does."""

import doctest
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import qdc
from check import QDC

DOCS = Path(__file__).parents[2] / "docs"
PRELUDE = "import quadrants as qd\n"
# A module, and the session that uses it.
EXAMPLE = re.compile(r"(?s)```python\n(.*?)```\n\n```pycon\n(.*?)```")
NAMES = ("autodiff", "composition", "data", "debugging", "graphs", "language", "routines", "simt")
PAGES = {name: (DOCS / f"{name}.md").read_text("utf-8") for name in NAMES}
EXAMPLES = {f"{name}-{n}": it for name, page in PAGES.items() for n, it in enumerate(EXAMPLE.findall(page), 1)}


@pytest.fixture(scope="session", params=EXAMPLES)
def example(request, tmp_path_factory):
    source, (module, session) = tmp_path_factory.mktemp("docs") / "example.qd.py", EXAMPLES[request.param]
    source.write_text(PRELUDE + module, "utf-8")
    return source, session


def test_every_block_of_code_is_an_example():
    assert sum(page.count("```py") for page in PAGES.values()) == 2 * len(EXAMPLES)


def test_example(example, device):
    source, session = example
    names = {"np": np, "qdc": qdc, "bundle": device.build(source), "arch": device.arch, **vars(device.load(source))}
    test = doctest.DocTestParser().get_doctest(session, names, "session", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


def listed_names():
    """Each name, with the feature that it is refused as."""
    supported, refused = (DOCS / "names.md").read_text("utf-8").split("## Refused")
    names = {}
    for section in (supported, refused):
        for area, *_, cell in (row[2:].split(" | ") for row in section.splitlines() if row.endswith("` |")):
            own = re.findall(r"`(\S+)`", cell)
            own += [f"types.{name}" for name in own if "also in `qd.types`" in area]
            names |= dict.fromkeys(own, area.lower() if section is refused else None)
    return names


def test_each_name_is_supported_or_refused_as_listed(tmp_path):
    names, source = listed_names(), tmp_path / "names.qd.py"
    kernels = [f"@qd.kernel\ndef k{n}(): qd.static(qd.{name} is None)\n" for n, name in enumerate(names)]
    source.write_text(PRELUDE + "".join(kernels))
    done = subprocess.run([QDC, "check", source, "--message-format", "json"], capture_output=True, encoding="utf-8")
    refusals = [json.loads(line)["message"] for line in done.stderr.splitlines()]
    expected = [f"qdc does not support {feature} (`qd.{name}`)" for name, feature in names.items() if feature]
    assert [it.lower() for it in refusals] == [it.lower() for it in expected]


def test_every_public_name_is_listed():
    assert sorted(listed_names()) == (DOCS.parent / "fixtures/quadrants-names.txt").read_text().split("\n")[1:-1]
