# stage: tasks
import quadrants as qd


@qd.kernel(graph=True)
def double(x: qd.types.NDArray[qd.i32, 1], left: qd.types.NDArray[qd.i32, 0]):
    while qd.graph.do_while(left):
        for i in x:
            x[i] *= 2
        left[()] -= 1
