"""A stand-in for a loaded module, whose kernels run from code for another system or processor.

Each module is a `qdc-test-runner` process, under qemu if need be. `tests/runner` describes what passes between the two.
"""

import json
import platform
import subprocess
from pathlib import Path

import compiler
import numpy as np
from stand_in import Field, bind, dtype_of, exports, results

RUNNER = "qdc-test-runner"
TIMEOUT_S = 300
TARGET_FOLDER = Path(__file__).parents[2] / "target"


def runner_command(triple):
    if triple.startswith(platform.machine()):
        return [TARGET_FOLDER / "debug" / RUNNER]
    # The Cortex-A53 has nothing beyond Armv8.0. qemu has no model of Apple's processors.
    processor = "max,pauth=off" if "apple" in triple else "cortex-a53"
    return ["qemu-aarch64", "-cpu", processor, TARGET_FOLDER / "aarch64-unknown-linux-gnu" / "debug" / RUNNER]


def position_among(blocks, array):
    """An array that is passed twice is sent once, so that the kernel sees the two overlap."""
    for position, block in enumerate(blocks):
        if np.shares_memory(array, block):
            assert array.__array_interface__ == block.__array_interface__, "blocks cannot overlap in part"
            return position
    blocks.append(array)
    return len(blocks) - 1


class Kernel:
    def __init__(self, description, runner, fields):
        self.description, self.runner, self.fields = description, runner, fields

    def __call__(self, /, *args, **kwargs):
        given = bind(self.description, args, kwargs).values()
        blocks, arguments = [], []
        for param, value in zip(self.description["params"], given, strict=True):
            array = np.array(value, dtype_of(param["element"])) if param["kind"] == "value" else value
            arguments.append({"block": position_among(blocks, array), "shape": array.shape})
        request = {
            "entry": self.description["name"],
            "block_sizes": [block.nbytes for block in blocks],
            "args": arguments,
        }
        memory = blocks + [field.contents for field in self.fields]
        self.runner.stdin.writelines([json.dumps(request).encode(), b"\n", *(array.tobytes() for array in memory)])
        self.runner.stdin.flush()

        for array in memory:
            returned = self._receive(array.dtype, array.shape)
            if array.flags.writeable:
                array[...] = returned
        return results(self.description, lambda _, element: self._receive(dtype_of(element), element["shape"]))

    def _receive(self, dtype, shape):
        size = dtype.itemsize * int(np.prod(shape))
        received = self.runner.stdout.read(size)
        if len(received) < size:
            raise RuntimeError(f"the runner ended with status {self.runner.wait()} in `{self.description['name']}`")
        return np.frombuffer(received, dtype).reshape(shape)


class Module:
    """Use it in a `with`. The vector level is `$QDC_CPU_LEVEL`, as for `qdc.load`."""

    def __init__(self, bundle, triple):
        index = json.loads(compiler.run("inspect", bundle, "--json"))
        fields = {field["name"]: Field(field) for field in index["fields"] if field["exported"]}
        command = ["timeout", str(TIMEOUT_S), *runner_command(triple), bundle, triple]
        self.__runner = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        kernels = {entry["name"]: Kernel(entry, self.__runner, fields.values()) for entry in index["entries"]}
        vars(self).update(exports(index, fields, kernels))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.__runner.communicate()
        assert self.__runner.returncode == 0

    def sync(self):
        """A call has finished when it returns."""
