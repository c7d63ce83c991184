import quadrants as qd

MU, LAMBDA = 4e4, 6e4
DAMPING = 2.0
GRAVITY = 9.81

Vectors = qd.types.NDArray[qd.math.vec3, 1]
Scalars = qd.types.NDArray[qd.f32, 1]


@qd.func
def neo_hookean(deformation):
    """The first Piola-Kirchhoff stress."""
    inverse_transpose = deformation.inverse().transpose()
    log_volume = qd.log(qd.max(deformation.determinant(), 0.01))
    return MU * (deformation - inverse_transpose) + LAMBDA * log_volume * inverse_transpose


@qd.kernel
def elastic_forces(
    pos: Vectors,
    force: Vectors,
    tets: qd.types.NDArray[qd.math.ivec4, 1],
    rest_inverse: qd.types.NDArray[qd.math.mat3, 1],
    rest_volume: Scalars,
):
    for i in force:
        force[i] = qd.Vector.zero(qd.f32, 3)
    for t in tets:
        a, b, c, d = tets[t]
        edges = qd.Matrix.cols([pos[a] - pos[d], pos[b] - pos[d], pos[c] - pos[d]])
        h = -rest_volume[t] * neo_hookean(edges @ rest_inverse[t]) @ rest_inverse[t].transpose()
        for corner in qd.static(range(3)):
            f = qd.Vector([h[0, corner], h[1, corner], h[2, corner]])
            force[tets[t][corner]] += f
            force[d] -= f


@qd.kernel
def integrate(pos: Vectors, vel: Vectors, force: Vectors, mass: Scalars, dt: qd.f32):
    for i in pos:
        v = (vel[i] + dt * (force[i] / mass[i] + qd.Vector([0.0, 0.0, -GRAVITY]))) * qd.exp(-DAMPING * dt)
        if pos[i][2] <= 0.0 and v[2] < 0.0:
            v[2] = 0.0
        vel[i] = v
        pos[i] = pos[i] + dt * v
