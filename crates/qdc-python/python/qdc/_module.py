"""A loaded bundle."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar, overload

import numpy as np
import numpy.typing as npt

from qdc._interop import on_host
from qdc._native import Array, Bundle, Profile
from qdc._structs import StructField, nest

_Shape = TypeVar("_Shape", bound=tuple[int, ...])
_Scalar = TypeVar("_Scalar", bound=np.generic)


class Device(NamedTuple):
    """What a module runs on."""

    arch: str
    name: str
    cpu_level: str | None
    threads: int


class TaskTime(NamedTuple):
    """All the launches of one task. `source` has `FILE:LINE` of its loop, or of each loop that is fused in it."""

    symbol: str
    source: str
    launches: int
    seconds: float


class Module:
    """A loaded bundle, which stands in for the imported source: each export is an attribute.

    An export hides a method of the same name, which is then still there as, say, `qdc.Module.sync(m)`.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.__bundle = bundle
        for name, export in nest(bundle.exports()).items():
            setattr(self, name, StructField(export) if isinstance(export, dict) else export)

    def sync(self) -> None:
        """Wait for every launch so far. On the CPU, a launch has already finished when it returns."""
        self.__bundle.sync()

    def clear_gradients(self) -> None:
        """Zero the `grad` of every field, exported or not."""
        self.__bundle.clear_gradients()

    @overload
    def zeros(self, shape: int, dtype: type[_Scalar], *, needs_grad: bool = False) -> Array[tuple[int], _Scalar]: ...
    @overload
    def zeros(self, shape: _Shape, dtype: type[_Scalar], *, needs_grad: bool = False) -> Array[_Shape, _Scalar]: ...
    @overload
    def zeros(self, shape: int | Sequence[int], dtype: npt.DTypeLike, *, needs_grad: bool = False) -> Array: ...
    def zeros(self, shape: int | Sequence[int], dtype: npt.DTypeLike, *, needs_grad: bool = False) -> Array:
        """Make an array on the device. The axes of a vector or matrix element come last in `shape`."""
        return self.__bundle.zeros(np.atleast_1d(shape).tolist(), np.dtype(dtype), needs_grad)

    @overload
    def array(
        self, source: np.ndarray[_Shape, np.dtype[_Scalar]], dtype: None = None, *, needs_grad: bool = False
    ) -> Array[_Shape, _Scalar]: ...
    @overload
    def array(self, source: object, dtype: type[_Scalar], *, needs_grad: bool = False) -> Array[Any, _Scalar]: ...
    @overload
    def array(self, source: object, dtype: npt.DTypeLike | None = None, *, needs_grad: bool = False) -> Array: ...
    def array(self, source: object, dtype: npt.DTypeLike | None = None, *, needs_grad: bool = False) -> Array:
        """Make an array on the device that holds a copy of `source`: an array, a tensor or nested sequences."""
        contents = np.asarray(on_host(source), dtype)
        array = Module.zeros(self, contents.shape, contents.dtype, needs_grad=needs_grad)
        array.from_numpy(contents)
        return array

    def device(self) -> Device:
        """Say what the kernels run on."""
        return Device(*self.__bundle.device())

    def start_profile(self) -> None:
        """Time every launch from now on. Launches then run one at a time, and on a GPU each is waited for."""
        self.__bundle.start_profile()

    def stop_profile(self) -> Profile:
        """Give the times since `start_profile`."""
        return self.__bundle.stop_profile()

    def choices(self) -> str:
        """Give the winner of each contest that `qd.perf_dispatch` has held, as text for `restore_choices`."""
        return self.__bundle.choices()

    def restore_choices(self, choices: str) -> None:
        """Take winners that were saved, so that their contests need not be held again."""
        self.__bundle.restore_choices(choices)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a module belongs to this process, and cannot be pickled; call `qdc.load` in each worker")

    def extents(self) -> dict[str, int]:
        """Give the value that each extent has in this module."""
        return dict(self.__bundle.extents())

    def __repr__(self) -> str:
        names = ", ".join(nest(self.__bundle.exports()))
        return f"<qdc.Module on {Module.device(self).arch}: {names}>"
