import quadrants as qd

Integers = qd.types.NDArray[qd.i32, 1]

grid = qd.Vector.field(3, qd.f32, shape=(5, 7))


def adder(dtype):
    Array = qd.types.NDArray[dtype, 1]

    @qd.kernel
    def add(places: Integers, amounts: Array, totals: Array):
        for i in places:
            if places[i] >= 0:
                totals[places[i]] += amounts[i]

    return add


float32, float64, int32, int64, int16 = adder(qd.f32), adder(qd.f64), adder(qd.i32), adder(qd.i64), adder(qd.i16)


@qd.kernel
def to_several(places: Integers, up: Integers, down: Integers):
    for i in places:
        up[places[i]] += 3
        down[places[i]] -= 1
        grid[places[i] % 5, places[i] % 7] += qd.Vector([1.0, 0.0, -2.0])


@qd.kernel
def take_tickets(places: Integers, counts: Integers, tickets: Integers):
    for i in places:
        tickets[i] = qd.atomic_add(counts[places[i]], 1)
