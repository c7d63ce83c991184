import quadrants as qd


@qd.kernel
def work(x: float):
    qd.static_print(f"x is {x:.2f}")
