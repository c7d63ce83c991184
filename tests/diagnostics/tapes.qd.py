import quadrants as qd

x = qd.field(qd.f32, 8, needs_grad=True)
v = qd.field(qd.f32, 8, needs_grad=True)
plain, second = qd.field(qd.f32, 8), qd.field(qd.f32, 8)
now = qd.field(qd.i32, ())
loss = qd.field(qd.f32, (), needs_grad=True)


@qd.kernel
def accelerate():
    for i in x:
        v[i] += qd.sin(x[i])


@qd.kernel
def move():
    for i in x:
        x[i] += v[i]


@qd.kernel
def put_aside():
    for i in x:
        plain[i] = x[i] * 2


@qd.kernel
def pass_on():
    for i in plain:
        second[i] = plain[i] + 1


@qd.kernel
def add_up(weight: qd.f32):
    for i in x:
        loss[None] += second[i] * weight


@qd.kernel
def first() -> qd.f32:
    return x[0]


def steps_in_place(count: int):
    with qd.ad.Tape(loss):
        for _ in range(count):
            accelerate()
            move()


def through_plain_fields():
    with qd.ad.Tape(loss):
        put_aside()
        pass_on()
        add_up(1.0)


def through_a_number():
    with qd.ad.Tape(loss):
        add_up(first())


def assigned():
    with qd.ad.Tape(loss):
        move()
        x[0] = 1


@qd.kernel
def pick():
    loss[None] += x[now[None]]


def step_kept_in_a_field(count: int):
    with qd.ad.Tape(loss):
        for t in range(count):
            now[None] = t
            pick()


__all__ = ["step_kept_in_a_field", "steps_in_place", "through_plain_fields", "through_a_number", "assigned"]
