"""An elastic cube and a ball of liquid fall on a plane: mpm.py STEPS"""

import sys

import genesis as gs

gs.init(backend=gs.cpu, logging_level="warning", seed=0)
scene = gs.Scene(
    sim_options=gs.options.SimOptions(dt=2e-3, substeps=4),
    mpm_options=gs.options.MPMOptions(lower_bound=(-0.3, -0.2, -0.1), upper_bound=(0.3, 0.2, 0.4), grid_density=32),
    show_viewer=False,
)
scene.add_entity(gs.morphs.Plane())
cube = gs.morphs.Box(size=(0.12, 0.12, 0.12), pos=(-0.08, 0.0, 0.14), euler=(10, 20, 0))
scene.add_entity(cube, material=gs.materials.MPM.Elastic(E=5e4, sampler="regular"))
ball = gs.morphs.Sphere(radius=0.06, pos=(0.1, 0.0, 0.12))
scene.add_entity(ball, material=gs.materials.MPM.Liquid(E=5e4, sampler="regular"))
scene.build()
for _ in range(int(sys.argv[1])):
    scene.step()
scene.reset(scene.get_state())
