from taichi.examples.simulation import eulerfluid2d as example

velocity, new_velocity = example.velocityField, example._new_velocityField
pressure, new_pressure = example.pressField, example._new_pressField


def step(x: int, y: int):
    example.advection(velocity, velocity, new_velocity)
    example.apply_vel_bc(new_velocity)
    example.curl(new_velocity, example.curlField)
    example.apply_c_bc(example.curlField)
    example.vorticity_projection(example.curlField, new_velocity, velocity)
    example.mouse_addspeed(x + 8, y, x, y, 5.0, velocity, new_velocity)
    example.divergence(new_velocity, example.divField)
    example.pressure_iteration(example.divField, pressure, new_pressure)
    example.apply_p_bc(new_pressure)
    example.pressure_projection(new_pressure, new_velocity, velocity)


__all__ = ["step"]
