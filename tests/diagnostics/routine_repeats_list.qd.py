__all__ = ["count"]


def count(times: int) -> int:
    return len([0] * times)
