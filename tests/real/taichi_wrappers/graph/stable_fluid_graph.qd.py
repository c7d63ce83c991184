import taichi as ti
from taichi.examples.graph import stable_fluid_graph as example

Scalars, Velocities, Colours = (ti.types.ndarray(element, 2) for element in (ti.f32, ti.math.vec2, ti.math.vec3))


def step(old: Velocities, new: Velocities, dye: Colours, pressure: Scalars, mouse: ti.types.ndarray(ti.f32, 1)):
    divergence, new_pressure = ti.ndarray(ti.f32, old.shape), ti.ndarray(ti.f32, old.shape)
    example.advect(old, old, new)
    example.apply_impulse(new, dye, mouse)
    example.divergence(new, divergence)
    example.pressure_jacobi(pressure, new_pressure, divergence)
    example.subtract_gradient(new, new_pressure)


__all__ = ["step"]
