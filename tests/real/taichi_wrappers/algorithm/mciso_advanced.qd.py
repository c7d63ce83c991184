from taichi.examples.algorithm.mciso_advanced import MCISO_Example

# Without a `blk_size`, its storage is dense.
surface = MCISO_Example(dim=3)
touch, compute_grad, march = surface.touch, surface.compute_grad, surface.march
