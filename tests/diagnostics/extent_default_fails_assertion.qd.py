import quadrants as qd
from qdc.compose import extent

n = extent("n", 7)
x = qd.field(qd.f32, n)
assert n % 2 == 0, "cells come in pairs"
