"""Runs the kernels in a bundle made by `qdc build`, on NumPy arrays, torch tensors and their like."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qdc import _coverage, _native
from qdc._module import Device, Module, TaskTime
from qdc._native import Array, BundleError, DeviceError, Field, GradientError, Kernel, KernelError, Profile
from qdc._structs import Struct, StructField
from qdc._tape import Tape

__all__ = [
    "Array", "BundleError", "Candidate", "Device", "DeviceError", "Field", "GradientError", "Kernel", "KernelError",
    "Module", "Profile", "Struct", "StructField", "Tape", "TaskTime", "devices", "load",
]  # fmt: skip

if TYPE_CHECKING:

    class _AnyModule(Module):
        """A module that has no stub, and so may have any export."""

        def __getattr__(self, name: str) -> Any: ...

else:
    # At run time that hook would slow down every lookup, and so every launch.
    _AnyModule = Module


class Candidate(NamedTuple):
    """A device that was found, or an arch that has none. `passed_over` is `None` for the one that "auto" takes."""

    arch: str
    device: int | None
    name: str | None
    passed_over: str | None


def load(
    path: str | os.PathLike[str],
    arch: str = "cpu",
    *,
    cpu_level: str | None = None,
    threads: int | None = None,
    device: int | None = None,
    stream: int | None = None,
    extents: Mapping[str, Any] | None = None,  # Not `int`, which would shut out a stub's `Extents`.
) -> _AnyModule:
    """Load a bundle, with fields of its own. It holds native code, so load only one that you trust.

    `arch` is "cpu", "cuda", "amdgpu", "vulkan" or "metal", or "auto" for `$QDC_ARCH` or else the best for the bundle.
    `device` is an index among that arch's devices. `stream` is the address of a CUDA or HIP stream to work on, which
    must outlive the module and its kernels and arrays.
    `cpu_level` is "sse2", "avx2", "avx512" or "neon"; the default is `$QDC_CPU_LEVEL`, or else the best that can run.
    `threads` counts the calling thread; the default is `$QDC_THREADS`, or else the processors available.
    `extents` sets any of those that the source declares with `qdc.compose.extent`.
    """
    bundle = _native.Bundle(path, arch, cpu_level, threads, device, stream, list((extents or {}).items()))
    if saver := bundle.coverage():
        _coverage.follow(saver)
    return _AnyModule(bundle)


def devices(path: str | os.PathLike[str] | None = None) -> list[Candidate]:
    """List the devices, best first, with why "auto" would pass each over for the bundle at `path`."""
    return [Candidate(*row) for row in _native.devices(None if path is None else Path(path).read_bytes())]
