"""NumPy's functions of scalars and arrays. A result that is not finite, from arguments that are, is refused."""

import builtins
import math

import _qdc

from ._array import greater, lesser
from ._creation import array, asarray
from ._elementwise import apply, common_type
from ._types import float32, refuse

__all__ = [
    "abs", "absolute", "all", "any", "arccos", "arcsin", "arctan", "arctan2", "ceil", "clip", "cos", "cosh", "cross",
    "deg2rad", "degrees", "dot", "exp", "floor", "hypot", "isfinite", "isinf", "isnan", "log", "log10", "log2",
    "matmul", "max", "maximum", "mean", "min", "minimum", "nextafter", "outer", "power", "prod", "rad2deg", "radians",
    "reshape", "sign", "sin", "sinh", "sqrt", "square", "sum", "tan", "tanh", "transpose",
]  # fmt: skip


def _unary(compute, result: str = "real"):
    return lambda x: apply(compute, (x,), result)


def _binary(compute, result: str = "real"):
    return lambda x, y: apply(compute, (x, y), result)


def _method(name: str):
    return lambda a, *arguments, **options: getattr(asarray(a), name)(*arguments, **options)


sin, cos, tan, sqrt, exp = _unary(math.sin), _unary(math.cos), _unary(math.tan), _unary(math.sqrt), _unary(math.exp)
sinh, cosh, tanh = _unary(math.sinh), _unary(math.cosh), _unary(math.tanh)
arcsin, arccos, arctan, arctan2 = _unary(math.asin), _unary(math.acos), _unary(math.atan), _binary(math.atan2)
log, log2, log10, hypot = _unary(math.log), _unary(math.log2), _unary(math.log10), _binary(math.hypot)
deg2rad = radians = _unary(math.radians)
rad2deg = degrees = _unary(math.degrees)
floor = _unary(lambda x: _qdc.libm("floor", x) if type(x) is float else x, "common")
ceil = _unary(lambda x: _qdc.libm("ceil", x) if type(x) is float else x, "common")
abs = absolute = _unary(builtins.abs, "common")
square, power = _unary(lambda x: x * x, "number"), _binary(pow, "number")
sign = _unary(lambda x: (x > 0) - (x < 0) if x == x else x, "number")
isnan, isinf, isfinite = _unary(math.isnan, "truth"), _unary(math.isinf, "truth"), _unary(math.isfinite, "truth")
minimum, maximum = _binary(lesser, "common"), _binary(greater, "common")
sum, prod, mean, min, max = _method("sum"), _method("prod"), _method("mean"), _method("min"), _method("max")
all, any, reshape, transpose = _method("all"), _method("any"), _method("reshape"), _method("transpose")
dot = matmul = _method("dot")


def clip(x, low, high):
    return minimum(maximum(x, low), high)


def outer(a, b):
    return asarray(a).ravel()[:, None] * asarray(b).ravel()


def cross(a, b):
    a, b = asarray(a), asarray(b)
    if a.shape != (3,) or b.shape != (3,):
        refuse("`numpy.cross` of anything but two vectors of 3")
    return array([a[axis - 2] * b[axis - 1] - a[axis - 1] * b[axis - 2] for axis in range(3)])


def nextafter(x, towards):
    return apply(_next_f32 if common_type((x, towards)) is float32 else math.nextafter, (x, towards), "real")


def _next_f32(x: float, towards: float) -> float:
    # An `f32` has 29 bits fewer than an `f64`, and no step below 2**-149.
    nearest = math.nextafter(x, towards)
    if nearest == x or nearest != nearest:
        return nearest
    if math.isinf(x):
        return math.copysign(2.0**128 - 2.0**104, x)
    step = builtins.max(builtins.abs(nearest - x) * 2.0**29, 2.0**-149)
    return math.copysign(x + math.copysign(step, nearest - x), nearest)
