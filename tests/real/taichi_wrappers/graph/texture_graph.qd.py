from taichi.examples.graph import texture_graph as example


def show():
    example.copy_to_field(example.pixels_arr)


__all__ = ["show"]
