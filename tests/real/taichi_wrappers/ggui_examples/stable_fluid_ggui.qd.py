import taichi as ti
from taichi.examples.ggui_examples import stable_fluid_ggui as example

velocity, dye, pressure = example._velocities, example._dye_buffer, example._pressures
new_velocity, new_dye, new_pressure = example._new_velocities, example._new_dye_buffer, example._new_pressures


def step(mouse: ti.types.ndarray(ti.f32, 1)):
    example.advect(velocity, velocity, new_velocity)
    example.advect(velocity, dye, new_dye)
    velocity.copy_from(new_velocity)
    dye.copy_from(new_dye)
    example.apply_impulse(velocity, dye, mouse)
    example.divergence(velocity)
    example.vorticity(velocity)
    example.enhance_vorticity(velocity, example.velocity_curls)
    for _ in range(10):
        example.pressure_jacobi(pressure, new_pressure)
        example.pressure_jacobi(new_pressure, pressure)
    example.subtract_gradient(velocity, pressure)


__all__ = ["velocity", "dye", "pressure", "step"]
