import numpy as np
import quadrants as qd


def make_clear():
    @qd.kernel
    def clear():
        pass

    return clear


clear = make_clear() if np.load("flag.npy") else None


@qd.kernel
def work(a: qd.types.NDArray[qd.i32, 1]):
    a[0] = 1
