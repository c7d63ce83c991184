from taichi.examples.graph import mpm88_graph as example

x, v, C, J, grid_v, grid_m = example.F_x, example.F_v, example.F_C, example.F_J, example.F_grid_v, example.F_grid_m


def start():
    example.init_particles(x, v, J)


def step():
    example.substep_reset_grid(grid_v, grid_m)
    example.substep_p2g(x, v, C, J, grid_v, grid_m)
    example.substep_update_grid_v(grid_v, grid_m)
    example.substep_g2p(x, v, C, J, grid_v)


__all__ = ["x", "v", "C", "J", "start", "step"]
