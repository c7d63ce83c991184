"""A soft body or some liquid falls on a plane: particles.py STEPS sph|pbd|fem"""

import sys

import genesis as gs

steps, solver = int(sys.argv[1]), sys.argv[2]
bounds = {"lower_bound": (-0.3, -0.3, 0.0), "upper_bound": (0.3, 0.3, 0.5)}

gs.init(backend=gs.cpu, logging_level="warning", seed=0)
scene = gs.Scene(
    sim_options=gs.options.SimOptions(dt=2e-3, substeps=4),
    sph_options=gs.options.SPHOptions(particle_size=0.02, **bounds),
    pbd_options=gs.options.PBDOptions(particle_size=0.02, **bounds),
    show_viewer=False,
)
scene.add_entity(gs.morphs.Plane())
materials = {
    "sph": lambda: gs.materials.SPH.Liquid(sampler="regular"),
    "pbd": lambda: gs.materials.PBD.Elastic(),
    "fem": lambda: gs.materials.FEM.Elastic(E=5e4, model="stable_neohookean"),
}
scene.add_entity(
    gs.morphs.Box(size=(0.12, 0.12, 0.12), pos=(0, 0, 0.14), euler=(10, 20, 0)), material=materials[solver]()
)
scene.build()
for _ in range(steps):
    scene.step()
