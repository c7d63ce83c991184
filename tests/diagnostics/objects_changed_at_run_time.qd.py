import types

import quadrants as qd


def mark(state):
    state.seen = True


def counter():
    count = 0

    def tick():
        nonlocal count
        count += 1

    return tick


@qd.kernel
def attribute(n: int):
    state = types.SimpleNamespace()
    if n > 0:
        mark(state)


@qd.kernel
def key(n: int):
    seen = qd.static({})
    if n > 0:
        seen.update(positive=True)


@qd.kernel
def closure(n: int):
    tick = counter()
    if n > 0:
        tick()
