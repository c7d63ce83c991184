"""A Franka arm reaches down to a box that falls on a plane."""

import argparse
from unittest import mock

import genesis as gs
import numpy as np
import quadrants as qd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int)
parser.add_argument("environments", type=int)
parser.add_argument("--strict", action="store_true", help="turn Quadrants' fast_math off")
parser.add_argument("--as-if-on-gpu", action="store_true", help="choose the GPU kernels, which need --skip")
options = parser.parse_args()

real_init = qd.init
with mock.patch.object(qd, "init", lambda **given: real_init(**given | {"fast_math": not options.strict})):
    gs.init(backend=gs.cpu, logging_level="warning", seed=0)
if options.as_if_on_gpu:
    gs.backend = gs.cuda
    qd.lang.impl.get_max_shared_memory_bytes = lambda **_: 48 << 10

scene = gs.Scene(sim_options=gs.options.SimOptions(dt=0.01), show_viewer=False)
scene.add_entity(gs.morphs.Plane())
box = scene.add_entity(gs.morphs.Box(size=(0.06, 0.06, 0.06), pos=(0.55, 0.0, 0.1), euler=(10, 20, 0)))
arm = scene.add_entity(gs.morphs.MJCF(file="xml/franka_emika_panda/panda.xml"))
scene.build(n_envs=options.environments)

pose = np.array([0.0, 0.2, 0.0, -1.9, 0.0, 2.1, 0.8, 0.04, 0.04])
target = np.array([0.0, 0.55, 0.0, -1.95, 0.0, 2.5, 0.8, 0.0, 0.0])
if options.environments:
    # No two environments move alike.
    target = target + np.random.default_rng(0).uniform(-0.05, 0.05, (options.environments, 9)) * (target != 0)
arm.set_qpos(pose)
arm.control_dofs_position(target)
for _ in range(options.steps):
    scene.step()
