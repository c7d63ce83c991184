import quadrants as qd

x = qd.field(qd.f32, 8, needs_grad=True)
y = qd.field(qd.f32, 8, needs_grad=True)
slot, bits = qd.field(qd.i32, ()), qd.field(qd.i32, 8)


@qd.kernel
def in_place():
    for i in x:
        x[i] = qd.sin(x[i])


@qd.kernel
def overwritten_by_a_later_loop():
    for i in x:
        y[i] = x[i] * x[i]
    for i in x:
        x[i] = 0


@qd.kernel
def linear_in_place_is_fine():
    for i in x:
        x[i] = 2 * x[i] + y[i]


@qd.kernel
def old_value():
    for i in x:
        y[i] = qd.atomic_add(x[0], y[i])


@qd.kernel
def appended():
    for i in x:
        y[qd.atomic_add(slot[None], 1)] = x[i]


@qd.kernel
def shared_product():
    for i in x:
        y[0] *= x[i]


@qd.kernel
def through_bits():
    for i in x:
        y[i] = qd.bit_cast(0x5F3759DF - (qd.bit_cast(x[i], qd.i32) >> 1), qd.f32)


@qd.kernel
def noisy():
    for i in x:
        y[i] = x[i] * qd.random()


@qd.kernel
def added_noise_is_fine():
    for i in x:
        y[i] = x[i] + qd.random()


@qd.kernel
def through_stored_bits():
    for i in x:
        bits[i] = qd.bit_cast(x[i], qd.i32)
    for i in x:
        y[i] = qd.bit_cast(bits[i], qd.f32)


@qd.kernel
def running_peak():
    for t in qd.static(range(2)):
        for i in x:
            qd.atomic_max(y[0], x[i] + t)
        y[t + 1] = y[0]
