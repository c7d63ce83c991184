"""A stand-in for a loaded module, whose kernels run on the compiler's reference interpreter.

Each call is one `qdc run`, with arrays and fields passed through files. That keeps the compiler out of the loader and
the wheel.
"""

import ast
import functools
import inspect
import json
import tempfile
from pathlib import Path

import compiler
import numpy as np
from qdc._structs import StructField, nest, struct_of


def dtype_of(element):
    scalar = element["scalar"]
    return np.dtype(bool if scalar == "u1" else f"{scalar[0]}{int(scalar[1:]) // 8}")


def as_result(array):
    return array.item() if array.ndim == 0 else array.copy()


def save(path, array):
    np.save(path, array)
    return path


class Field:
    def __init__(self, description):
        element = description["element"]
        self.shape, self.element_shape = tuple(description["shape"]), tuple(element["shape"])
        self.dtype, self.offset = dtype_of(element), description["offset"] or 0
        self.contents = np.zeros(self.shape + self.element_shape, self.dtype)

    def to_numpy(self, dtype=None):
        return self.contents.astype(dtype or self.dtype)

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


class Kernel:
    def __init__(self, description, source, fields, flags):
        self.command = ["run", source, description["name"], "--arch", "interp", "--private-fields", *flags]
        self.params = {param["name"]: param for param in description["params"]}
        self.declared = inspect.Signature([parameter(**declared) for declared in description["declared"]])
        self.returns = description["returns"]
        self.fields = {f"{name}.field" if name in self.params else name: field for name, field in fields.items()}

    def __call__(self, /, *args, **kwargs):
        bound = self.declared.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = {name: functools.reduce(member, name.split("."), dict(bound.arguments)) for name in self.params}
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder), Path(folder, "out")
            compiler.run(*self.command, *self._assignments(arguments, inputs), "--out", outputs)
            for name, param in self.params.items():
                if param["kind"] != "value" and param["kind"]["array"]["written"]:
                    arguments[name][...] = np.load(outputs / f"{name}.npy")
            for name, field in self.fields.items():
                field.from_numpy(np.load(outputs / f"{name}.npy"))
            return self._results(outputs)

    def _assignments(self, arguments, folder):
        arrays = {}
        for name, argument in arguments.items():
            param, path = self.params[name], folder / f"{name}.npy"
            if param["kind"] == "value":
                value = np.asarray(argument, dtype_of(param["element"]))
                yield f"{name}={save(path, value) if value.ndim else value.item()}"
            else:
                yield f"{name}={self._file_for(argument, path, arrays)}"
        for name, field in self.fields.items():
            yield f"{name}={save(folder / f'{name}.npy', field.contents)}"

    @staticmethod
    def _file_for(array, path, saved):
        """An array that is passed twice gets one file, which is how `qdc run` is told that the two are one."""
        for earlier_path, earlier in saved.items():
            if np.shares_memory(array, earlier):
                assert array.__array_interface__ == earlier.__array_interface__, "files cannot overlap in part"
                return earlier_path
        saved[path] = array
        return save(path, array)

    def _results(self, folder):
        match self.returns:
            case {"one": _}:
                return as_result(np.load(folder / "return.npy"))
            case {"tuple": members}:
                return tuple(as_result(np.load(folder / f"return.{n}.npy")) for n in range(len(members)))
            case {"struct": [names, _]}:
                return struct_of((name, as_result(np.load(folder / f"return.{name}.npy"))) for name in names)


class Module:
    """`bundle`, built from `source`, supplies only the signatures. `flags` go to every `qdc run`."""

    def __init__(self, source, bundle, *flags):
        index = json.loads(compiler.run("inspect", bundle, "--json"))
        fields = {field["name"]: Field(field) for field in index["fields"]}
        exports = nest((field["name"], fields[field["name"]]) for field in index["fields"] if field["exported"])
        vars(self).update({name: StructField(it) if isinstance(it, dict) else it for name, it in exports.items()})
        vars(self).update({entry["name"]: Kernel(entry, source, fields, flags) for entry in index["entries"]})

    def sync(self):
        """A call has finished when it returns."""
