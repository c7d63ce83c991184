import functools
from pathlib import Path

import compiler
import pytest
import qdc
from machine import GPUS

KERNELS = Path(__file__).with_name("kernels.qd.py")
GRADIENTS = Path(compiler.__file__).with_name("every_gradient.qd.py")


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


@pytest.fixture(scope="session")
def gradient_bundle(tmp_path_factory):
    """It takes flags, and gives a bundle for every device."""

    @functools.cache
    def build(*flags):
        path, targets = tmp_path_factory.mktemp("bundle") / "gradients.qdb", ["cpu:native", *GPUS]
        compiler.run("build", GRADIENTS, "-o", path, *(f"--target={it}" for it in targets), *flags)
        return path

    return build


@pytest.fixture(params=["cpu", *GPUS])
def arch(request):
    return request.param.partition(":")[0]


@pytest.fixture
def g(gradient_bundle, arch):
    return qdc.load(gradient_bundle(), arch)
