"""All the threads of a loop."""

from _qdc import fence


def mem_fence() -> None:
    """Every thread sees this one's earlier accesses ahead of its later ones."""
    fence("grid")


memfence = mem_fence
