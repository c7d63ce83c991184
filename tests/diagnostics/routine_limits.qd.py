import quadrants as qd

__all__ = ["caught", "chosen_name", "factorial", "real_for_integer", "run_time_template", "lazy", "sized_field"]


@qd.kernel
def unrolled(n: qd.template(), m: qd.i32):
    for _ in qd.static(range(n)):
        pass


def chosen_name(n: int) -> int:
    name = "some" if n else "none"
    return len(name)


def factorial(n: int) -> int:
    return 1 if n < 2 else n * factorial(n - 1)


def caught(n: int) -> int:
    try:
        return 1 // n
    except ZeroDivisionError:
        return 0


def real_for_integer(n: int) -> None:
    unrolled(2, n / 2)


def run_time_template(n: int) -> None:
    unrolled(n, n)


def lazy(a: qd.types.NDArray[qd.i32, 1]) -> bool:
    return all(a[i] > 0 for i in (0, 1))


def sized_field(n: int) -> None:
    qd.field(qd.i32, shape=n)
