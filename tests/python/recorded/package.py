"""Dataclasses of arrays, a package's own settings, and host code that writes between the steps."""

import numpy as np
import quadrants as qd
import toolkit

toolkit.init()

from toolkit import bodies  # noqa: E402

state = bodies.Stack(qd.tensor(toolkit.real, (3, 40)), qd.tensor(toolkit.real, (3, 40), layout=(1, 0)), 0.05)
state.height.from_numpy(np.linspace(0, 1, 120, dtype="f4").reshape(3, 40))
configs = [bodies.Config(floor) for floor in bodies.Floor]


def step(count):
    bodies.fall(state, configs[count > 1])
    bodies.fall(state, configs[1])


for count in range(6):
    step(count)
    state.speed[1, count] = 2.0
