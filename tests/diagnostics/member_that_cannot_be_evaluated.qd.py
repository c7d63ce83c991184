import dataclasses

import quadrants as qd
import torch


@dataclasses.dataclass(frozen=True)
class Particle:
    mass: float
    history: torch.Tensor = torch.zeros(3)
    scratch: list = dataclasses.field(default_factory=torch.empty)


@qd.kernel
def only_stores_it(mass: float) -> float:
    return dataclasses.replace(Particle(1.0), mass=mass).mass


@qd.kernel
def reads_it(mass: float) -> float:
    return Particle(mass).history[0]
