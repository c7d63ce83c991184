from taichi.examples.simulation.implicit_mass_spring import Cloth

cloth = Cloth(N=5)


def start():
    cloth.init_pos()
    cloth.init_edges()
    cloth.spring2indices()


def step(h: float):
    cloth.compute_force()
    cloth.compute_Jacobians()
    cloth.copy_to(cloth.force_1D, cloth.force)
    cloth.compute_b(cloth.b, cloth.force_1D, cloth.vel_1D, h)
    cloth.updatePosVel(h, cloth.b)


__all__ = ["start", "step"]
