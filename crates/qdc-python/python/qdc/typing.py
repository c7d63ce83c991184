"""What kernels take, for type checkers. The stubs that `qdc build --bindings NAME.pyi` writes are in these terms."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from qdc._native import Array

__all__ = ["ArrayArg", "Integer", "Matrix", "Real", "Tensor", "Vector"]

_Shape = TypeVar("_Shape", bound=tuple[int, ...])
_Scalar = TypeVar("_Scalar", bound=np.generic)
_Number = TypeVar("_Number")


class Tensor(Protocol):
    """A torch tensor, or any other DLPack producer whose type tells nothing of its dtype and rank."""

    def __dlpack__(self) -> object: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...

    # To a type checker, NumPy's arrays and ours have no hash. So they cannot pass for this, with the wrong dtype.
    def __hash__(self) -> int: ...


Integer: TypeAlias = SupportsIndex | np.bool_
Real: TypeAlias = SupportsFloat
Vector: TypeAlias = Sequence[_Number] | np.ndarray[tuple[int], Any] | Tensor
Matrix: TypeAlias = Sequence[Vector[_Number]] | np.ndarray[tuple[int, int], Any] | Tensor
ArrayArg: TypeAlias = np.ndarray[_Shape, np.dtype[_Scalar]] | Array[_Shape, _Scalar] | Tensor
