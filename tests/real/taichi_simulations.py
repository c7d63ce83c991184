"""How to start and step some of Taichi's examples, whether Taichi or qdc has compiled them.

As a script, it runs one under Taichi on the CPU, and saves its arrays before and after the steps:

    python taichi_simulations.py NAME SOURCE FOLDER
"""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np


@dataclass
class Simulation:
    start: Callable
    """Only Taichi runs this, since its random numbers are not qdc's. Both step from the arrays that it leaves."""
    step: Callable
    """It takes the module, and the class of its tapes."""
    steps: int
    tolerance: float
    """For each array, as a fraction of its largest magnitude. Integers are compared exactly.

    Those above 2e-5 are for simulations in which Taichi's own results move by a similar amount when half of their
    inputs are moved by one unit in the last place.
    """
    is_wrapped: bool = False
    unordered: tuple = ()
    """Arrays that are filled in whatever order the threads arrive."""


def calls(*names):
    return lambda m, tape=None: [getattr(m, name)() for name in names]


def taped(loss, energy, *rest):
    def step(m, tape):
        with tape(loss=getattr(m, loss)):
            getattr(m, energy)()
        calls(*rest)(m)

    return step


def stirred(start, position="x", velocity="v"):
    """A body in free fall has no stress, so this gives it a velocity that deforms it."""

    def stir(m):
        start(m)
        positions = getattr(m, position).to_numpy()
        getattr(m, velocity).from_numpy(np.sin(20 * positions + 10 * np.roll(positions, 1, axis=-1)))

    return stir


def start_mass_spring_game(m):
    m.spring_Y[None], m.drag_damping[None], m.dashpot_damping[None] = 1000, 1, 100
    for index in range(12):
        m.new_particle(0.3 + 0.07 * (index % 4), 0.3 + 0.08 * (index // 4), int(index == 8))


def start_snow(m):
    """The example's own seed is flat inside, where it takes the direction of a gradient that is only rounding."""
    x, y = np.meshgrid(*2 * [np.arange(128) * 2 * np.pi / 128])
    for field in (m.phi, m.phi_old):
        field.from_numpy(0.5 + 0.3 * np.sin(3 * x + 0.3) + 0.15 * np.sin(5 * y + x + 0.7))


def start_waterwave(m):
    m.reset()
    m.create_wave(3, 200, 300)


def step_lagrangian_forces(m, tape):
    m.grid_m.fill(0)
    m.grid_v.fill(0)
    taped("total_energy", "compute_total_energy", "p2g", "grid_op", "g2p")(m, tape)


def step_stable_fluid(m, tape):
    m.step(np.array([0.6, 0.8, 200, 300, 0.9, 0.5, 0.3, 0], np.float32))


SIMULATIONS = {
    "simulation/ad_gravity": Simulation(calls("init"), taped("U", "compute_U", "advance"), 50, 1e-5),
    "simulation/euler": Simulation(calls("start"), calls("step"), 5, 1e-5, is_wrapped=True),
    "simulation/fem99": Simulation(
        stirred(calls("init_mesh", "init_pos"), "pos", "vel"), taped("U", "update_U", "advance"), 30, 2e-3
    ),
    "simulation/game_of_life": Simulation(calls("init"), calls("run"), 20, 0),
    "simulation/implicit_fem": Simulation(stirred(calls("start")), calls("step"), 5, 5e-5, is_wrapped=True),
    "simulation/karman_vortex_street": Simulation(calls("init"), calls("step"), 50, 5e-5, is_wrapped=True),
    "simulation/mass_spring_game": Simulation(start_mass_spring_game, calls("substep"), 50, 1e-5),
    "simulation/mpm3d": Simulation(stirred(calls("init"), "F_x", "F_v"), calls("substep"), 25, 1e-5),
    "simulation/mpm88": Simulation(stirred(calls("init")), calls("substep"), 50, 2e-4),
    "simulation/mpm99": Simulation(stirred(calls("initialize")), calls("substep"), 20, 5e-4),
    "simulation/mpm_lagrangian_forces": Simulation(stirred(calls("initialize")), step_lagrangian_forces, 20, 2e-5),
    "simulation/nbody": Simulation(calls("initialize"), calls("compute_force", "update"), 5, 1e-5),
    "simulation/odop_solar": Simulation(calls("initialize_particles"), calls("integrate"), 50, 1e-5, is_wrapped=True),
    "simulation/pbf2d": Simulation(
        calls("init_particles"),
        calls("move_board", "prologue", *5 * ["substep"], "epilogue"),
        3,
        5e-4,
        unordered=("grid2particles", "particle_neighbors"),
    ),
    "simulation/snow_phaseField": Simulation(start_snow, calls("step"), 10, 1e-12, is_wrapped=True),
    "simulation/stable_fluid": Simulation(calls(), step_stable_fluid, 3, 1e-5, is_wrapped=True),
    "simulation/two_stream_instability": Simulation(calls("initialize"), calls("substep", "vx_pos"), 8, 2e-4),
    "simulation/vortex_rings": Simulation(calls("init_tracers"), calls("advect", "integrate_vortex"), 4, 1e-4),
    "simulation/waterwave": Simulation(start_waterwave, calls("update", "visualize_wave"), 20, 1e-5),
}


def record(simulation, source, folder):
    import taichi as ti

    init = ti.init
    ti.init = lambda arch=None, **options: init(ti.cpu, **{**options, "offline_cache": False, "cpu_max_num_threads": 1})
    # A window that is closed before its first frame.
    ti.GUI = mock.Mock(return_value=mock.Mock(running=False))
    sys.argv = [source]
    spec = importlib.util.spec_from_file_location("example", source)
    module = sys.modules["example"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def save(name):
        arrays = {name: it.to_numpy() for name, it in vars(module).items() if isinstance(it, ti.Field)}
        np.savez(folder / name, **arrays)

    simulation.start(module)
    save("before")
    for _ in range(simulation.steps):
        simulation.step(module, ti.ad.Tape)
    save("after")


if __name__ == "__main__":
    record(SIMULATIONS[sys.argv[1]], sys.argv[2], Path(sys.argv[3]))
