from taichi.examples.machine_learning import differential_evolution as example


def evolve(generations: int):
    example.DE(example.pop, generations, example.lb, example.ub, example.fit, example.best_fit, example.trial)


__all__ = ["evolve"]
