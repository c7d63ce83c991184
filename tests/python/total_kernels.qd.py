import quadrants as qd

TOTALS = 34


def window_sums(dtype):
    @qd.kernel
    def kernel(x: qd.types.NDArray[dtype, 2], steps: int, sums: qd.types.NDArray[dtype, 2]):
        for i in range(sums.shape[0]):
            totals, is_odd = qd.Vector.zero(dtype, TOTALS), False
            for step in range(steps):
                is_odd ^= x[step, i] > 1
                for offset in qd.static(range(TOTALS)):
                    totals[offset] += x[step, i + offset]
            for offset in qd.static(range(TOTALS)):
                sums[i, offset] = totals[offset] + dtype(is_odd)

    return kernel


int8, int64, float32 = map(window_sums, (qd.i8, qd.i64, qd.f32))
