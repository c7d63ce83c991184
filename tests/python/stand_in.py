"""What the stand-ins for a loaded module share: each does from a bundle's index what the Python package does."""

import ast
import functools
import inspect

import numpy as np
from qdc._structs import StructField, nest, struct_of


def dtype_of(element):
    scalar = element["scalar"]
    return np.dtype(bool if scalar == "u1" else f"{scalar[0]}{int(scalar[1:]) // 8}")


def as_result(array):
    return array.item() if array.ndim == 0 else array.copy()


class Field:
    grad = dual = None

    def __init__(self, description):
        element = description["element"]
        self.shape, self.element_shape = tuple(description["shape"]), tuple(element["shape"])
        self.dtype, self.offset = dtype_of(element), description["offset"] or 0
        self.contents = np.zeros(self.shape + self.element_shape, self.dtype)

    def has_grad(self):
        return self.grad is not None

    def to_numpy(self, dtype=None, *, copy=True):
        return self.contents.astype(dtype or self.dtype, copy=bool(copy))

    def from_numpy(self, array):
        assert np.shape(array) == self.contents.shape
        self.contents[...] = array

    def fill(self, value):
        self.contents[...] = value

    def __getitem__(self, key):
        return as_result(self.contents[self._index(key)])

    def __setitem__(self, key, value):
        self.contents[self._index(key)] = value

    def _index(self, key):
        return () if key is None else tuple(np.ravel(key) - self.offset)


def parameter(name, default):
    default = inspect.Parameter.empty if default is None else ast.literal_eval(default)
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)


def member(value, name):
    return value[name] if isinstance(value, dict) else getattr(value, name)


def bind(entry, args, kwargs):
    """The argument for each parameter that is passed."""
    bound = inspect.Signature([parameter(**declared) for declared in entry["declared"]]).bind(*args, **kwargs)
    bound.apply_defaults()
    names = [param["name"] for param in entry["params"]]
    return {name: functools.reduce(member, name.split("."), dict(bound.arguments)) for name in names}


def results(entry, read):
    """`read(name, element)` gives each array in turn."""
    match entry["returns"]:
        case {"one": element}:
            return as_result(read("return", element))
        case {"tuple": elements}:
            return tuple(as_result(read(f"return.{n}", element)) for n, element in enumerate(elements))
        case {"struct": [names, elements]}:
            return struct_of(
                (it, as_result(read(f"return.{it}", element))) for it, element in zip(names, elements, strict=True)
            )


def exports(index, fields, kernels):
    """A module's attributes. An adjoint, a gradient or a tangent is an attribute of its primal."""
    named = {field["name"]: fields[field["name"]] for field in index["fields"] if field["exported"]} | kernels
    primals = []
    for name, export in named.items():
        outer, _, last = name.rpartition(".")
        if outer in named:
            setattr(named[outer], last, export)
        else:
            primals.append((name, export))
    return {name: StructField(it) if isinstance(it, dict) else it for name, it in nest(primals).items()}
