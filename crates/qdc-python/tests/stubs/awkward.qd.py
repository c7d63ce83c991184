"""Names and docstrings that would break a stub which took them for code."""

import quadrants as qd

__all__ = ["sync", "zeros", "np", "qdc", "tuple", "property", "ordered", "größe"]

Odd = qd.types.struct(**{"class": qd.i32, 'a "b"': qd.i32, "int": qd.i32, "typing": qd.f32, "fill": qd.f32})


@qd.dataclass
class Module:
    Module: qd.i32


zeros = qd.field(qd.i32, shape=2)
property = qd.field(qd.f32, shape=2)
qdc = Odd.field(shape=1)


@qd.kernel
def sync(self_: qd.i32) -> qd.i32:
    """Quotes \"\"\" and a backslash \\N{x} and a NUL \0 end with \""""
    return self_


@qd.kernel
def np(odd: Odd) -> Odd:
    return odd


@qd.kernel
def tuple(qt: qd.types.NDArray[qd.u1, 1], module: Module):
    qt[0] = module.Module > 0


def ordered(first: int = 1, *, self: int) -> int:
    return first + self


@qd.kernel
def größe() -> qd.f32:
    return 1.5
