import quadrants as qd

heat = qd.field(qd.f32, shape=4)
image = qd.field(qd.types.quant.int(5), shape=4)
