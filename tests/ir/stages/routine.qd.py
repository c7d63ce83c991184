# stage: optimized
import quadrants as qd

__all__ = ["settle"]


@qd.kernel
def halve(source: qd.Tensor, target: qd.Tensor):
    for i in source:
        target[i] = source[i] / 2


def settle(a: qd.types.NDArray[qd.f32, 1]) -> float:
    b = qd.ndarray(qd.f32, a.shape)
    while a[0] > 1:
        halve(a, b)
        a, b = b, a
    return a[0]
