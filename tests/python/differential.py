"""Runs programs through `qdc compare`, which checks passes and devices against the unoptimised interpreter."""

import json
import subprocess
import threading
from collections import Counter
from typing import NamedTuple

import numpy as np
from check import QDC

ENTRY = "main"
# No program takes a hundredth of this, unless it has been compiled into an endless loop.
TIMEOUT_S = 300
# The front end leaves its objects, about a megabyte for each module, for the end of the process to free.
REQUESTS_IN_PROCESS = 200


class Program(NamedTuple):
    source: str
    # For the parameters of `main` and the exported fields. One array under two names is passed twice.
    arguments: dict
    floats: str
    tolerance: float = 0.0

    def save(self, folder):
        """Gives the source's path, and each argument as `qdc run` takes it."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "case.qd.py").write_text(self.source)
        texts = {}
        for name, value in self.arguments.items():
            if id(value) not in texts and isinstance(value, np.ndarray):
                texts[id(value)] = folder / f"{name}.npy"
                np.save(texts[id(value)], value)
        return folder / "case.qd.py", [(name, str(texts.get(id(it), it))) for name, it in self.arguments.items()]


class Fault(Exception):
    """`step` is a pass, a device or another comparison."""

    def __init__(self, step, message):
        super().__init__(f"{step}: {message}")
        self.step = step


class Comparer:
    """Use it in a `with`. `agreed` counts, for each step, the programs that it changed and that then ran right."""

    def __init__(self, folder):
        self.folder, self.process, self.requests, self.agreed = folder, None, 0, Counter()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._end()

    def _end(self):
        ended, self.process = self.process, None
        if ended:
            ended.communicate()
            return ended.returncode

    def compare(self, program, passes=(), devices=()):
        """Gives the results of `main`, or raises a `Fault`."""
        source, arguments = program.save(self.folder)
        request = dict(source=str(source), entry=ENTRY, arguments=arguments, passes=passes, devices=devices)
        request |= dict(floats=program.floats, tolerance=program.tolerance)
        self.requests += 1
        if self.requests % REQUESTS_IN_PROCESS == 0:
            self._end()
        if not self.process:
            with open(self.folder / "stderr", "w") as errors:
                pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
                self.process = subprocess.Popen([QDC, "compare"], text=True, **pipes)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        timer = threading.Timer(TIMEOUT_S, self.process.kill)
        timer.start()
        try:
            return self._follow()
        finally:
            timer.cancel()

    def _follow(self):
        step, agreed, remarks = "start", set(), ""
        for line in self.process.stdout:
            # Vulkan's validation layers write here too.
            match json.loads(line) if line.startswith('{"') else None:
                case {"step": name}:
                    step = name
                case {"agrees": name}:
                    agreed.add(name)
                case {"results": results}:
                    self.agreed.update(agreed)
                    return [float(result) for result in results]
                case {"fault": message}:
                    raise Fault(step, message)
                case _:
                    remarks += line
        raise Fault(step, f"ended with status {self._end()}\n{remarks}{(self.folder / 'stderr').read_text()}")
