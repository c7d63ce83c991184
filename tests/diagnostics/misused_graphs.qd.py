import quadrants as qd

Ints, Flag = qd.types.NDArray[qd.i32, 1], qd.types.NDArray[qd.i32, 0]


@qd.kernel(graph=True)
def in_a_parallel_loop(x: Ints, again: Flag):
    for i in x:
        while qd.graph.do_while(again):
            x[i] += 1


@qd.kernel(graph=True)
def on_a_whole_array(x: Ints):
    while qd.graph.do_while(x):
        x[0] -= 1


@qd.kernel(graph=True)
def leaving_early(x: Ints, again: Flag):
    while qd.graph.do_while(again):
        if x[0] > 0:
            break


@qd.kernel(graph=True)
def unannounced(x: Ints, full: Flag):
    with qd.checkpoint(0, yield_on=full):
        x[0] = 1


@qd.kernel(graph=True, checkpoints=True)
def one_label_twice(x: Ints, full: Flag):
    with qd.checkpoint(4, yield_on=full):
        x[0] = 1
    with qd.checkpoint(4, yield_on=full):
        x[0] = 2
