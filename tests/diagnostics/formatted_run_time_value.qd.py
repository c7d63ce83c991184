import quadrants as qd


@qd.kernel
def work(x: float):
    len(f"x is {x:.2f}")
