from taichi.examples.rendering.rasterizer import TriangleRasterizer

triangles = TriangleRasterizer(60)
tile_culling, rasterize = triangles.tile_culling, triangles.rasterize
