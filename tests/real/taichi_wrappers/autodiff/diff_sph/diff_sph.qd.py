import taichi as ti
from taichi.examples.autodiff.diff_sph import diff_sph as example

layer = example.fc1
optimizer = example.SGD(layer.parameters(), lr=1e-3)


def start(targets: ti.types.ndarray(ti.f32, 2), weights: ti.types.ndarray(ti.f32, 2)):
    example.fill_target_centers(0, targets)
    example.initialize_fluid_particle(0, example.F_pos, example.N_fluid)
    example.initialize_target_particle(0, example.F_pos, example.N_target, 0)
    layer.weights_init()
    layer.copy_from_numpy(layer.weights1, weights, 0)


def learn(t: int):
    layer.clear()
    layer.forward(t, example.input_states)
    optimizer.step()


__all__ = ["start", "learn"]
