from taichi.examples.rendering import taichi_ngp as example

# The example chooses these by `platform.system()`.
example.block_dim, example.sigma_sm_preload, example.rgb_sm_preload = 128, 24, 50
ngp = example.NGP_fw(0.5, 1, grid_size=128, base_res=16, log2_T=19, res=[800, 800], level=16, exp_step_factor=0)
FullyFusedMLP = ngp.FullyFusedMLP


def frame(is_blurred: bool):
    ngp.render(max_samples=100, T_threshold=1e-4, use_dof=is_blurred)
    ngp.rgb_to_render_buffer(1)
    ngp.depth_to_render_buffer(ngp.depth_max())


__all__ = ["frame", "FullyFusedMLP"]
