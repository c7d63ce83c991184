import quadrants as qd

x = qd.field(qd.f32, 8, needs_grad=True, needs_dual=True)
plain = qd.field(qd.f32, ())
loss = qd.field(qd.f32, (), needs_grad=True)
counts = qd.field(qd.i32, 8, needs_grad=True)


@qd.kernel
def square():
    for i in x:
        loss[None] += x[i] ** 2


@qd.kernel
def missing_storage():
    plain.grad[None] = 1


@qd.kernel
def wants_gradient(a: qd.types.ndarray(qd.f32, 1, needs_grad=True)):
    a[0] = 1


@qd.ad.grad_replaced
def never_replaced():
    square()


def loss_without_gradient():
    with qd.ad.Tape(plain):
        square()


def loss_with_axes():
    with qd.ad.Tape(x):
        square()


def nested():
    with qd.ad.Tape(loss), qd.ad.FwdMode(x, x, [1.0] * 8):
        square()


def second_order():
    with qd.ad.Tape(loss):
        square.grad()


def short_seed():
    with qd.ad.FwdMode(x, x, [1.0]):
        square()


def unreplaced():
    with qd.ad.Tape(loss):
        never_replaced()


def plain_argument():
    wants_gradient(qd.ndarray(qd.f32, 3))


backward = square.grad
__all__ = [
    "counts", "missing_storage", "loss_without_gradient", "loss_with_axes", "nested", "second_order", "short_seed",
    "unreplaced", "plain_argument", "backward",
]  # fmt: skip
