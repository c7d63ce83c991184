from taichi.examples.simulation.karman_vortex_street import lbm_solver

solver = lbm_solver(201, 51, 0.01, [0, 0, 1, 0], [[0.1, 0.0]] + 3 * [[0.0, 0.0]], 1, [40.0, 25.0, 5.0])
rho, vel, mask, f_old, f_new = solver.rho, solver.vel, solver.mask, solver.f_old, solver.f_new
bc_type, bc_value = solver.bc_type, solver.bc_value
init = solver.init


def step():
    solver.collide_and_stream()
    solver.update_macro_var()
    solver.apply_bc()


__all__ = ["rho", "vel", "mask", "f_old", "f_new", "bc_type", "bc_value", "init", "step"]
