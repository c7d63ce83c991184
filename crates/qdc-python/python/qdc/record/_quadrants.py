"""What the recorder knows of how Quadrants 1.3 builds its functions, types and arrays.

Invariant: it looks at Python objects and at the contents of arrays, and never at Quadrants' IR.
"""

from types import MethodType
from typing import Any, NamedTuple

import numpy as np
import quadrants as qd
from quadrants.lang import impl
from quadrants.lang._ndrange import _Ndrange as Ndrange
from quadrants.lang._quadrants_callable import BoundQuadrantsCallable, QuadrantsCallable
from quadrants.lang.matrix import MatrixType
from quadrants.lang.struct import StructType
from quadrants.lang.util import cook_dtype, to_numpy_type, to_quadrants_type
from quadrants.types.ndarray_type import NdarrayType

from qdc.record._log import Contents

__all__ = ["MatrixType", "NdarrayType", "Ndrange", "StructType", "to_numpy_type", "to_quadrants_type"]

SHADOWS = ("grad", "dual")
DataType = (type(qd.f32), type(cook_dtype(qd.f32)))


class StructParts(NamedTuple):
    members: dict[str, Any]
    methods: dict[str, Any]


primals: dict[int, tuple[Any, str]] = {}
"""For the identity of each `grad` and `dual`: its array, and which of the two it is."""


def settings() -> dict[str, Any]:
    """The options of `qd.init` that change what a kernel means."""
    runtime, config = impl.get_runtime(), impl.current_cfg()
    return {
        "default_fp": runtime.default_fp,
        "default_ip": runtime.default_ip,
        "fast_math": config.fast_math,
        "random_seed": config.random_seed,
    }


# Functions.


def undecorated(value: Any) -> Any:
    while isinstance(value, QuadrantsCallable):
        value = value.fn
    return value


def decorator_of(value: Any) -> str | None:
    """Its name in `quadrants`."""
    while isinstance(value, QuadrantsCallable) and isinstance(value.fn, QuadrantsCallable):
        value = value.fn
    if not isinstance(value, QuadrantsCallable):
        return None
    if value._is_wrapped_kernel:
        return "kernel"
    return "real_func" if value._is_real_function else "pyfunc" if value.wrapper.pyfunc else "func"


def method_parts(value: Any) -> tuple[Any, Any] | None:
    """The function and the receiver."""
    if isinstance(value, BoundQuadrantsCallable):
        return value.quadrants_callable, value.instance
    return (value.__func__, value.__self__) if isinstance(value, MethodType) else None


def bakes_numbers(holder: Any) -> bool:
    return bool(getattr(type(holder), "_qd_template_primitives", True))


# Data.


def unwrapped(value: Any) -> Any:
    return value._unwrap() if isinstance(value, qd.Tensor) else value


def is_data(value: Any) -> bool:
    kinds = (qd.Tensor, qd.Field, qd.Ndarray, qd.Matrix, qd.BufferView, np.ndarray, np.generic, MatrixType, DataType)
    return isinstance(value, kinds)


def exists_only_in_kernel(value: Any) -> bool:
    """Whether it is, or holds, something that Quadrants makes while it compiles. An ndarray has such a double."""
    if isinstance(value, list | tuple | qd.Matrix):
        return any(map(exists_only_in_kernel, value.to_list() if isinstance(value, qd.Matrix) else value))
    return type(value).__module__.startswith("quadrants") and not isinstance(value, (qd.Field, MatrixType, DataType))


def struct_parts(value: Any) -> StructParts | None:
    """Of a struct type, a field of structs or a struct."""
    if isinstance(value, StructType):
        return StructParts(value.members, value.methods)
    if isinstance(value, qd.StructField):
        return StructParts({name: it for name, it in value.field_dict.items() if it is not None}, value.struct_methods)
    return StructParts(value.entries, {}) if isinstance(value, qd.Struct) else None


def number_type(annotation: Any) -> tuple[Any, tuple[int, ...]] | None:
    """The dtype and the shape, if it is that of a number, a vector or a matrix."""
    if isinstance(annotation, MatrixType):
        return annotation.dtype, annotation.get_shape()
    return (
        (cook_dtype(annotation), ()) if annotation in (int, float, bool) or isinstance(annotation, DataType) else None
    )


def primal_of(array: Any) -> tuple[Any, str] | None:
    primal, kind = primals.get(id(array), (None, ""))
    return (primal, kind) if primal is not None and getattr(primal, kind) is array else None


def shadows_of(array: Any) -> list[str]:
    return [kind for kind in SHADOWS if getattr(array, f"has_{kind}")()]


def element_shape(array: Any) -> tuple[int, ...]:
    if isinstance(array, qd.MatrixField):
        return (array.n, array.m)[: array.ndim]
    return tuple(array.element_shape) if isinstance(array, qd.Ndarray) else ()


def is_dense(array: Any) -> bool:
    """Whether it has a place, and every element."""
    if isinstance(array, qd.Ndarray):
        return array.arr is not None
    node = array.vars[0].ptr.snode()
    while node is not None and node.type.name in ("place", "dense"):
        node = node.parent
    return node is not None and node.type.name == "root"


def offset_of(array: Any) -> tuple[int, ...]:
    return tuple(array.snode.ptr.offset) if isinstance(array, qd.Field) else ()


def contents(array: Any) -> Contents:
    """With its axes in the order of its `layout`. It may share the array's memory."""
    is_plain = isinstance(array, qd.Ndarray) and impl.current_cfg().arch == qd.cpu
    if 0 in array.shape:
        return np.zeros(0, to_numpy_type(array.dtype))
    whole, layout = np.asarray(array.to_numpy(copy=None if is_plain else True)), array.layout or ()
    return whole.transpose([*layout, *range(len(layout), whole.ndim)])


def takes_host_array(annotation: Any) -> bool:
    return annotation in (qd.Tensor, NdarrayType) or isinstance(annotation, NdarrayType)


def is_host_array(value: Any) -> bool:
    """Whether it is NumPy's or torch's."""
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def host_contents(array: Any) -> Contents:
    return array if isinstance(array, np.ndarray) else np.asarray(array.detach().cpu().numpy())


def numbers(result: Any) -> list[float]:
    """Those of what a kernel returns, in order."""
    if isinstance(result, qd.Struct):
        return numbers(tuple(result.entries.values()))
    if isinstance(result, qd.Matrix):
        return [float(it) for it in result.to_numpy().flat]
    if isinstance(result, tuple):
        return [it for part in result for it in numbers(part)]
    return [] if result is None else [float(result)]
