import os
import shutil
from pathlib import Path

import pytest
from check import QDC
from native import ROOT, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation of the compiler and of the library that was built with it, moved to a path with a space."""
    folder, compiler = tmp_path_factory.mktemp("installed"), Path(shutil.which(QDC)).resolve()
    library = os.path.relpath(compiler.parent / "libqdc_capi.a", ROOT)
    run("make", "-C", ROOT, "install-c", f"C_LIBRARY={library}", f"DESTDIR={folder}/a stage", "PREFIX=/opt/qdc")
    prefix = (folder / "a stage/opt/qdc").rename(folder / "moved prefix")
    (prefix / "bin").mkdir()
    (prefix / "bin/qdc").symlink_to(compiler)
    return prefix
