import taichi as ti
from taichi.examples.features.gui import gui_image_io as example

# The example ends by giving this name to a NumPy copy of the field.
pixel = example.pixel = ti.field(ti.u8, shape=(512, 512, 3))
paint = example.paint
