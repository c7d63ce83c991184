"""The grid of square cells. Its size is set when the bundle is loaded."""

from qdc.compose import extent

ny, nx = extent("ny", 256), extent("nx", 256)

WIDTH = 60_000.0  # metres
SPACING = WIDTH / nx
