"""Methods, structs, closures, state that changes between specialisations, and gradients."""

import numpy as np
import quadrants as qd

qd.init(arch=qd.cpu, offline_cache=False)
SCALE = 2


@qd.dataclass
class Particle:
    position: qd.math.vec2
    mass: qd.f32

    @qd.func
    def moment(self):
        return self.position * self.mass


@qd.data_oriented
class Material:
    def __init__(self, stiffness):
        self.stiffness = np.float32(stiffness)

    @qd.func
    def force(self, position):
        return -self.stiffness * position


@qd.data_oriented
class Damped(Material):
    @qd.func
    def force(self, position):
        return Material.force(self, position) * 0.5


@qd.data_oriented
class Solver:
    def __init__(self, world):
        self.world, self.log = world, open(__file__)  # noqa: SIM115
        self.particles = Particle.field(shape=5)
        self.forces = [Material(2).force, Damped(3).force]
        self.old, self.new = qd.ndarray(qd.f32, 5), qd.ndarray(qd.f32, 5)

    @qd.kernel
    def load(self, positions: qd.types.ndarray(element_dim=1), shift: qd.math.vec2):
        for i in self.particles:
            self.particles[i] = Particle(positions[i] + shift, i + 1.0)

    @qd.kernel
    def advance(self, dt: float) -> qd.math.vec2:
        total = qd.math.vec2(0)
        for i in self.particles:
            for force in qd.static(self.forces):
                self.particles[i].position += dt * (force(self.particles[i].position) + self.world.wind)
            self.new[i] = self.old[i] * 0.5 + self.particles[i].position.x
            total += self.particles[i].moment()
        return total


@qd.data_oriented
class World:
    def __init__(self):
        self.wind, self.solver = qd.Vector([0.5, -1.0]), Solver(self)


def scaler(dtype, offset):
    @qd.func
    def shifted(x, by=offset):
        return x + by

    @qd.kernel
    def scale(values: qd.types.NDArray[dtype, 1]):
        for i in values:
            values[i] = shifted(values[i] * SCALE) + offset

    return scale


def main():
    global SCALE
    solver = World().solver
    solver.load(np.arange(10, dtype="f4").reshape(5, 2), qd.math.vec2(1, 2))
    for _ in range(3):
        solver.advance(0.1)
        solver.old, solver.new = solver.new, solver.old

    scaler(qd.i32, 1)(np.arange(4, dtype="i4"))
    SCALE = 3
    scaler(qd.f32, 0.5)(np.arange(4, dtype="f4"))

    x, loss = qd.field(qd.f32, 4, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)

    @qd.kernel
    def energy():
        for i in x:
            loss[None] += x[i] ** 2

    x.from_numpy(np.arange(4, dtype="f4"))
    with qd.ad.Tape(loss):
        energy()


if __name__ == "__main__":
    main()
