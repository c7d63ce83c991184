import quadrants as qd
from qdc.compose import extent

__all__ = ["again", "named", "negative", "real", "short", "undefined"]

n = extent("n", 8)
again = qd.field(qd.f32, extent("n", 9))
named = qd.field(qd.f32, extent("grid size", 8))
negative = qd.field(qd.f32, extent("m", -1))
real = qd.field(qd.f32, n / 2)
short = qd.field(qd.f32, n - 10)
undefined = qd.field(qd.f32, 64 // (n - 8))
