from pathlib import Path

import compiler
import pytest
import qdc
from machine import GPUS

KERNELS = Path(__file__).with_name("kernels.qd.py")


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return compiler.build(KERNELS, tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="session")
def vulkan_bundle(tmp_path_factory):
    if "vulkan" not in GPUS:
        pytest.skip("needs Vulkan")
    return compiler.build(KERNELS, tmp_path_factory.mktemp("bundle"), "--target", "vulkan")


@pytest.fixture
def m(bundle):
    return qdc.load(bundle)
