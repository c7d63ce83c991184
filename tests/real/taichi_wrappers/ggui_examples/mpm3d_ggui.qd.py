import taichi as ti
from taichi.examples.ggui_examples import mpm3d_ggui as example


def colour(colours: ti.types.ndarray(ti.f32, 2)):
    example.set_color_by_material(colours)


__all__ = ["colour"]
