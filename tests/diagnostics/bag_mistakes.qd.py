import quadrants as qd
from qdc.compose import Bag, constant, scalar

rock = Bag(density=constant(2700.0), heat=Bag(capacity=scalar(qd.f32)))
both = rock | Bag(heat=Bag(capacity=constant(800.0)))


@qd.kernel
def conflict() -> float:
    return both.density[0]


@qd.kernel
def missing() -> float:
    return rock.densty[0]


@qd.kernel
def assign():
    rock.density[0] = 1.0
    rock.heat.capacity[0] = 1.0
