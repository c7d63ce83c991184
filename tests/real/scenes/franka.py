"""A Franka arm reaches down to a box that falls on a plane: franka.py STEPS ENVIRONMENTS"""

import sys

import genesis as gs
import numpy as np

steps, environments = map(int, sys.argv[1:])

gs.init(backend=gs.cpu, logging_level="warning", seed=0)
scene = gs.Scene(sim_options=gs.options.SimOptions(dt=0.01), show_viewer=False)
scene.add_entity(gs.morphs.Plane())
box = scene.add_entity(gs.morphs.Box(size=(0.06, 0.06, 0.06), pos=(0.55, 0.0, 0.1), euler=(10, 20, 0)))
arm = scene.add_entity(gs.morphs.MJCF(file="xml/franka_emika_panda/panda.xml"))
scene.build(n_envs=environments)

pose = np.array([0.0, 0.2, 0.0, -1.9, 0.0, 2.1, 0.8, 0.04, 0.04])
target = np.array([0.0, 0.55, 0.0, -1.95, 0.0, 2.5, 0.8, 0.0, 0.0])
if environments:
    # No two environments move alike.
    target = target + np.random.default_rng(0).uniform(-0.05, 0.05, (environments, 9)) * (target != 0)
arm.set_qpos(pose)
arm.control_dofs_position(target)
for _ in range(steps):
    scene.step()
