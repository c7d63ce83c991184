"""Text that holds run-time numbers, for `print`, `assert` and a routine's exceptions.

A kernel writes numbers as Quadrants does, with `printf`. A routine writes them as Python does.
"""

import _qdc

from ._scalars import f64
from .types import is_real, is_signed

FLAGS, DIGITS = "+ #", ".0123456789"
REAL_KINDS, INTEGER_KINDS = "eEfFgG", "dxXo"


class RunTimeText:
    """Each part is a string, or a number and its `printf` conversion."""

    def __init__(self, parts: tuple) -> None:
        self.parts = parts

    def __add__(self, other) -> "RunTimeText":
        return RunTimeText(self.parts + parts_of(other)) if isinstance(other, (str, RunTimeText)) else NotImplemented

    def __radd__(self, other) -> "RunTimeText":
        return RunTimeText((other, *self.parts)) if isinstance(other, str) else NotImplemented

    def __str__(self) -> str:
        _qdc.not_static("a string that is not printed")

    def __eq__(self, other) -> bool:
        _qdc.not_static("a string that is compared")

    __repr__ = __len__ = __str__


def parts_of(value) -> tuple:
    text = value if isinstance(value, (str, RunTimeText)) else shown(value)
    return text.parts if isinstance(text, RunTimeText) else (text,)


def print(values: tuple, sep: str | None, end: str | None) -> None:
    texts = [shown(value) for value in values]
    _qdc.print(_joined(texts, " " if sep is None else sep) + ("\n" if end is None else end))


def _joined(texts: list, separator: str):
    joined = ""
    for position, text in enumerate(texts):
        joined = joined + separator + text if position else text
    return joined


def is_needed_for(value) -> bool:
    """Whether `value` has run-time numbers in it."""
    if isinstance(value, (list, tuple)):
        return any(is_needed_for(item) for item in value)
    return _qdc.is_run_time(value) or isinstance(value, RunTimeText) or hasattr(type(value), "_struct_members")


def shown(value, spec: str = ""):
    """A string or a `RunTimeText`. `spec` applies to each number."""
    if isinstance(value, RunTimeText) and not spec:
        return value
    if hasattr(type(value), "_struct_members"):
        members = [f"{name!r}: " + shown(getattr(value, name), spec) for name in type(value)._struct_members]
        return "{" + _joined(members, ", ") + "}"
    if isinstance(value, tuple) and _qdc.in_routine():
        return "(" + _joined([_item(item) for item in value], ", ") + (",)" if len(value) == 1 else ")")
    if isinstance(value, (list, tuple)) or (_qdc.is_numeric(value) and _qdc.shape_of(value)):
        return "[" + _joined([shown(item, spec) if spec else _item(item) for item in value], ", ") + "]"
    if _qdc.is_run_time(value) or (_qdc.in_kernel() and type(value) in (bool, float)):
        return RunTimeText(_formatted(value, spec))
    if isinstance(value, RunTimeText):
        raise NotImplementedError("qdc does not support formatting a string that holds run-time numbers")
    return format(value, spec)


def _item(item):
    return repr(item) if isinstance(item, str) and _qdc.in_routine() else shown(item)


def _formatted(number, spec: str) -> tuple:
    if spec.endswith(tuple(REAL_KINDS)) and not is_real(_qdc.dtype_of(number)):
        number = _qdc.cast(number, f64 if _qdc.in_routine() else float)
    return ((number, _conversion(spec, _qdc.dtype_of(number))),)


def _conversion(spec: str, dtype) -> str | None:
    """The `printf` conversion for the part of Python's format specifications that has one."""
    if not spec and _qdc.in_routine():
        return None
    flags = "-" if spec.startswith("<") else ""
    rest = spec[1:] if spec.startswith(("<", ">")) else spec
    kind = rest[-1:] if rest[-1:] not in FLAGS + DIGITS else ""
    rest = rest[: len(rest) - len(kind)]
    if not all(character in FLAGS + DIGITS for character in rest) or kind not in REAL_KINDS + INTEGER_KINDS + "iu":
        raise NotImplementedError(
            f"qdc does not support the format `{spec}` for a run-time number",
            "it can have `<` or `>`, a sign, a width, a precision, and one of `d x X o e E f F g G`",
        )
    if is_real(dtype) and not kind:
        if _qdc.in_routine():
            raise NotImplementedError(
                f"qdc does not support the format `{spec}` for a run-time float", "add `f`, `e` or `g`"
            )
        kind = ".12f" if dtype == f64 and "." not in rest else "f"
    elif kind in ("", "d", "i", "u"):
        kind = "d" if is_signed(dtype) or is_real(dtype) else "u"
    return "%" + flags + rest + kind
