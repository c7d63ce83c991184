"""A stand-in for a loaded module, whose kernels run on the compiler's reference interpreter.

Each call is one `qdc run`, with arrays and fields passed through files. That keeps the compiler out of the loader and
the wheel.
"""

import json
import tempfile
from pathlib import Path

import compiler
import numpy as np
from stand_in import Field, bind, dtype_of, exports, results


def save(path, array):
    np.save(path, array)
    return path


class Kernel:
    def __init__(self, description, source, fields, flags):
        self.command = ["run", source, description["name"], "--arch", "interp", "--private-fields", *flags]
        self.params = {param["name"]: param for param in description["params"]}
        self.description = description
        self.fields = {f"{name}.field" if name in self.params else name: field for name, field in fields.items()}

    def __call__(self, /, *args, **kwargs):
        arguments = bind(self.description, args, kwargs)
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder), Path(folder, "out")
            compiler.run(*self.command, *self._assignments(arguments, inputs), "--out", outputs)
            for name, param in self.params.items():
                if param["kind"] != "value" and param["kind"]["array"]["written"]:
                    arguments[name][...] = np.load(outputs / f"{name}.npy")
            for name, field in self.fields.items():
                field.from_numpy(np.load(outputs / f"{name}.npy"))
            return results(self.description, lambda name, _: np.load(outputs / f"{name}.npy"))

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


class Module:
    """`bundle`, built from `source`, supplies only the signatures. `flags` go to every `qdc run`."""

    def __init__(self, source, bundle, *flags):
        index = json.loads(compiler.run("inspect", bundle, "--json"))
        fields = {field["name"]: Field(field) for field in index["fields"]}
        kernels = {entry["name"]: Kernel(entry, source, fields, flags) for entry in index["entries"]}
        vars(self).update(exports(index, fields, kernels))

    def sync(self):
        """A call has finished when it returns."""
