# stage: lanes
import quadrants as qd


@qd.kernel
def double(source: qd.types.NDArray[qd.f32, 2], target: qd.types.NDArray[qd.f32, 2]):
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = 2 * source[row, column]
