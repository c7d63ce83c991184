import quadrants as qd


@qd.kernel
def work(x: float):
    print(f"{x:^9,}")
    print(f"{x:d}")
    print(x, file=None, flush=True)
    print(f"{x:99999999999f}")
