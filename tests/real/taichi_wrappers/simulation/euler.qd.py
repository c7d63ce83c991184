from taichi.examples.simulation import euler as example

Q, dt, img = example.Q, example.dt, example.img


def start():
    example.set_ic()
    example.set_bc()


def step():
    example.calc_dt()
    example.copy_to_old()
    for stage in range(2):
        example.compute_W()
        example.compute_F_thinc()
        example.update_Q(stage)
        example.set_bc()
    example.paint()


__all__ = ["Q", "dt", "img", "start", "step"]
