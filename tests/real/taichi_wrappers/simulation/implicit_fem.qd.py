import taichi as ti
from taichi.examples.simulation import implicit_fem as example

x, v, rest, mass = example.F_x, example.F_v, example.F_ox, example.F_m
vertices, inverses, volumes, force = example.F_vertices, example.F_B, example.F_W, example.F_f


def start():
    example.get_vertices()
    example.init()
    example.get_indices()


def step():
    example.cg()
    example.floor_bound()


def others(flat: ti.types.ndarray(ti.f32, 1)):
    example.advect()
    example.flatten(flat, v)
    example.aggragate(v, flat)


__all__ = ["x", "v", "rest", "mass", "vertices", "inverses", "volumes", "force", "start", "step", "others"]
