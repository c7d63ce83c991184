"""What the wrapper of a recording is written with. docs/recordings.md describes each.

Invariant: a wrapper that an earlier release wrote means the same to this one.
"""

import _qdc
from _qdc import as_stored, source
from _qdc import bind as method
from quadrants._structs import StructField, _make
from quadrants.types import MatrixType

__all__ = [
    "as_stored",
    "definition",
    "enclose",
    "given",
    "instance",
    "method",
    "source",
    "state",
    "struct_field",
    "without_gradient",
]


def definition(module, path: str, nth: int = 0, defaults: dict | None = None, types: dict | None = None):
    return _qdc.definition(module, path, nth, defaults or {}, types)


def enclose(function, /, **variables) -> None:
    for name, value in variables.items():
        _qdc.enclose(function, name, value)


def instance(cls: type):
    return _qdc.allocate(cls)


def state(holder, /, **attributes) -> None:
    for name, value in attributes.items():
        _qdc.store_own_attribute(holder, name, value)


def given(set_up):
    def decorate(entry):
        entry._set_up = (set_up, *getattr(entry, "_set_up", ()))
        return entry

    return decorate


def without_gradient(entry):
    entry._is_without_gradient = True
    return entry


def struct_field(methods: dict | None = None, /, **fields) -> StructField:
    return StructField(_make("Struct", {name: _element_type(it) for name, it in fields.items()}, (), methods), fields)


def _element_type(field):
    if isinstance(field, StructField):
        return field._element_class
    return MatrixType(field.element_shape, field.dtype) if field.element_shape else field.dtype
