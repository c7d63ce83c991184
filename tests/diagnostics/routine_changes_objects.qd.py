import quadrants as qd

__all__ = ["change_copied", "grow", "tick"]


class Clock:
    def __init__(self):
        self.time = 0.0

    def tick(self, dt: float) -> None:
        self.time += dt


tick = Clock().tick


def grow(n: int) -> int:
    seen = []
    for i in range(n):
        seen.append(i)
    return len(seen)


def change_copied(n: qd.i32) -> int:
    first, second = [n], [2 * n]
    chosen = first if n > 0 else second
    first[0] = 5
    return chosen[0]
