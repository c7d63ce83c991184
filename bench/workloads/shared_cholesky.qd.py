import quadrants as qd

N = 92
TEAM = 64
LEAST_PIVOT = 1e-12
Matrices = qd.types.NDArray[qd.f32, 3]


@qd.kernel
def factor(a: Matrices, lower: Matrices):
    """Column by column, with a row to each thread."""
    qd.loop_config(block_dim=TEAM)
    for thread in range(a.shape[0] * TEAM):
        b, t = thread // TEAM, thread % TEAM
        # With an odd stride, a column lies in every bank.
        m = qd.simt.block.SharedArray((N, N | 1), qd.f32)
        for i, part in qd.ndrange(N, -(-N // TEAM)):
            if part * TEAM + t <= i:
                m[i, part * TEAM + t] = a[b, i, part * TEAM + t]
        qd.simt.block.sync()
        for j in range(N):
            for part in range(-(-(N - j) // TEAM)):
                i = j + part * TEAM + t
                if i < N:
                    s = m[i, j]
                    for k in range(j):
                        s -= m[i, k] * m[j, k]
                    m[i, j] = s
            qd.simt.block.sync()
            pivot = qd.sqrt(qd.max(m[j, j], LEAST_PIVOT))
            qd.simt.block.sync()
            for part in range(-(-(N - j) // TEAM)):
                i = j + part * TEAM + t
                if i < N:
                    m[i, j] = pivot if i == j else m[i, j] / pivot
            qd.simt.block.sync()
        for i, part in qd.ndrange(N, -(-N // TEAM)):
            if part * TEAM + t <= i:
                lower[b, i, part * TEAM + t] = m[i, part * TEAM + t]


@qd.kernel
def factor_plainly(a: Matrices, lower: Matrices):
    """One matrix for each iteration."""
    for b in range(a.shape[0]):
        for j in range(N):
            pivot = a[b, j, j]
            for k in range(j):
                pivot -= lower[b, j, k] ** 2
            pivot = qd.sqrt(qd.max(pivot, LEAST_PIVOT))
            lower[b, j, j] = pivot
            for i in range(j + 1, N):
                s = a[b, i, j]
                for k in range(j):
                    s -= lower[b, i, k] * lower[b, j, k]
                lower[b, i, j] = s / pivot
