import dataclasses
import enum
import json

import quadrants as qd

import toolkit


class Floor(enum.IntEnum):
    OPEN, SOLID = range(2)


@dataclasses.dataclass
class Stack:
    height: qd.Tensor
    speed: qd.Tensor
    dt: float


class Frozen(type):
    def __new__(cls, name, bases, members):
        exec("def describe(self): return 'frozen'", {}, members)
        return super().__new__(cls, name, bases, members)


@qd.data_oriented
class Config(metaclass=Frozen):
    def __init__(self, floor):
        self.floor, self._text = floor, '{"bounce": 0.5}'

    @property
    def bounce(self):
        return json.loads(self._text)["bounce"]


@qd.func
def rebound(speed: toolkit.real, config: qd.template()):
    return -speed * config.bounce


@qd.kernel
def fall(state: Stack, config: qd.template()):
    qd.loop_config(serialize=True)
    for body, world in qd.ndrange(state.height.shape[0], state.height.shape[1]):
        state.speed[body, world] += toolkit.GRAVITY * state.dt
        state.height[body, world] += state.speed[body, world] * state.dt
        if body > 0:
            state.height[body, world] = qd.max(state.height[body, world], state.height[body - 1, world])
        if qd.static(config.floor == Floor.SOLID):
            if state.height[body, world] < 0:
                state.speed[body, world] = rebound(state.speed[body, world], config)
