from taichi.examples.ggui_examples.fractal3d_ggui import Julia

julia = Julia()
image, march = julia.image, julia.march
