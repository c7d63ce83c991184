"""The session in docs/debugging.md, which needs Quadrants and torch in one Python."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_pdb_stops_in_a_kernel(tmp_path):
    page = (REPOSITORY / "docs" / "debugging.md").read_text()
    session = r"\$ cat drive.py\n(.*?)\$ python (.*?)\n(.*?)\n\(Pdb\) (.*?)\n(.*?)\n```"
    driver, arguments, line, question, answer = re.search(session, page, re.DOTALL).groups()
    (tmp_path / "drive.py").write_text(driver)
    shutil.copy(REPOSITORY / "tests" / "python" / "stepped.qd.py", tmp_path)
    command = [sys.executable, *shlex.split(arguments)]
    printed = subprocess.run(command, input=f"{question}\nquit\n", cwd=tmp_path, capture_output=True, text=True).stdout
    assert line in printed and answer in printed
