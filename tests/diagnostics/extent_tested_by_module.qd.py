import quadrants as qd
from qdc.compose import extent

n = extent("n", 8)
x = qd.field(qd.f32, n)
if n % 2:
    raise ValueError("nothing that is exported needs this test, but it must not be dropped")
