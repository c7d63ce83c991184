"""More shapes, a terrain, inverse kinematics, a ray caster, and the accessors of a batch of arms."""

import os

# Otherwise most accessors go through torch, and launch no kernel.
os.environ["GS_ENABLE_ZEROCOPY"] = "0"

import functools  # noqa: E402

import genesis as gs  # noqa: E402
import numpy as np  # noqa: E402
import quadrants as qd  # noqa: E402

real_init = qd.init
qd.init = functools.wraps(real_init)(lambda **given: real_init(**given | {"fast_math": False}))
gs.init(backend=gs.cpu, logging_level="warning", seed=0)
scene = gs.Scene(rigid_options=gs.options.RigidOptions(noslip_iterations=2), show_viewer=False)
heights = np.add.outer(np.sin(np.arange(12)), np.cos(np.arange(12)))
scene.add_entity(gs.morphs.Terrain(height_field=heights, vertical_scale=0.01, pos=(-1.4, -1.4, -0.05)))
ball = scene.add_entity(gs.morphs.Sphere(radius=0.05, pos=(0.6, 0.2, 0.02)))
scene.add_entity(gs.morphs.Cylinder(radius=0.04, height=0.1, pos=(0.6, 0.21, 0.12)))
arm = scene.add_entity(gs.morphs.MJCF(file="xml/franka_emika_panda/panda.xml"))
rays = scene.add_sensor(
    gs.sensors.Raycaster(pattern=gs.sensors.GridPattern(), entity_idx=ball.idx, pos_offset=(0, 0, 0.5))
)
scene.build(n_envs=2)

hand, ones, solver = arm.get_link("hand"), np.ones(9), scene.rigid_solver
arm.set_qpos(arm.inverse_kinematics(link=hand, pos=np.tile([0.5, 0.0, 0.4], (2, 1)), max_samples=1))
for setter in ("kp", "kv", "stiffness", "damping", "armature", "frictionloss", "velocity"):
    getattr(arm, f"set_dofs_{setter}")(0.1 * ones)
arm.set_dofs_force_range(-50 * ones, 50 * ones)
arm.set_dofs_position(arm.get_dofs_position())
ball.set_friction(0.5)
ball.set_pos([0.6, 0.2, 0.03])
ball.set_quat([0, 1, 0, 0])
saved = scene.get_state()
for control in (arm.control_dofs_force, arm.control_dofs_velocity, arm.control_dofs_position):
    control(0.1 * ones)
    for _ in range(4):
        scene.step()
for getter in ("links_vel", "links_acc", "dofs_control_force", "contacts", "verts", "AABB", "mass_mat"):
    getattr(arm, f"get_{getter}")()
arm.get_jacobian(hand)
rays.read()
solver.add_weld_constraint(ball.base_link_idx, hand.idx)
scene.step()
solver.delete_weld_constraint(ball.base_link_idx, hand.idx)
scene.reset(saved)
scene.step()
