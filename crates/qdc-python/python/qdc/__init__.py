"""Runs the kernels in a bundle made by `qdc build`, on NumPy arrays."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt

from qdc import _native
from qdc._native import Array, BundleError, DeviceError, Field, Kernel, KernelError
from qdc._structs import Struct, StructField, nest

__all__ = [
    "Array", "BundleError", "Candidate", "Device", "DeviceError", "Field", "Kernel", "KernelError", "Module", "Struct",
    "StructField", "devices", "load",
]  # fmt: skip


class Device(NamedTuple):
    """What a module runs on."""

    arch: str
    name: str
    cpu_level: str | None
    threads: int


class Candidate(NamedTuple):
    """A device that was found, or an arch that has none. `passed_over` is `None` for the one that "auto" takes."""

    arch: str
    device: int | None
    name: str | None
    passed_over: str | None


class Module:
    """A loaded bundle, which stands in for the imported source: each export is an attribute.

    An export hides a method of the same name, which is then still there as, say, `qdc.Module.sync(m)`.
    """

    def __init__(self, bundle: _native.Bundle) -> None:
        self.__bundle = bundle
        for name, export in nest(bundle.exports()).items():
            setattr(self, name, StructField(export) if isinstance(export, dict) else export)

    def sync(self) -> None:
        """Wait for every launch so far. On the CPU, a launch has already finished when it returns."""
        self.__bundle.sync()

    def zeros(self, shape: int | Sequence[int], dtype: npt.DTypeLike) -> Array:
        """Make an array on the device. The axes of a vector or matrix element come last in `shape`."""
        return self.__bundle.zeros(np.atleast_1d(shape).tolist(), np.dtype(dtype))

    def array(self, source: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Array:
        """Make an array on the device that holds a copy of `source`."""
        contents = np.asarray(source, dtype)
        array = Module.zeros(self, contents.shape, contents.dtype)
        array.from_numpy(contents)
        return array

    def device(self) -> Device:
        """Say what the kernels run on."""
        return Device(*self.__bundle.device())

    def __repr__(self) -> str:
        names = ", ".join(nest(self.__bundle.exports()))
        return f"<qdc.Module on {Module.device(self).arch}: {names}>"

    # At run time this hook would slow down every lookup, and so every launch.
    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def load(
    path: str | os.PathLike[str],
    arch: str = "cpu",
    *,
    cpu_level: str | None = None,
    threads: int | None = None,
    device: int | None = None,
    stream: int | None = None,
) -> Module:
    """Load a bundle, with fields of its own. It holds native code, so load only one that you trust.

    `arch` is "cpu", "cuda", "amdgpu", "vulkan" or "metal", or "auto" for `$QDC_ARCH` or else the best for the bundle.
    `device` is an index among that arch's devices. `stream` is the address of a CUDA or HIP stream to work on, which
    must outlive the module and its kernels and arrays.
    `cpu_level` is "sse2", "avx2", "avx512" or "neon"; the default is `$QDC_CPU_LEVEL`, or else the best that can run.
    `threads` counts the calling thread; the default is `$QDC_THREADS`, or else the processors available.
    """
    return Module(_native.Bundle(path, arch, cpu_level, threads, device, stream))


def devices(path: str | os.PathLike[str] | None = None) -> list[Candidate]:
    """List the devices, best first, with why "auto" would pass each over for the bundle at `path`."""
    return [Candidate(*row) for row in _native.devices(None if path is None else Path(path).read_bytes())]
